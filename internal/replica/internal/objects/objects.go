// Package objects keeps named pieces of bytes in a folder or an S3 bucket.
package objects

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"strings"
)

// MaxBytes is the size of the largest object that is read: a full one that ends with the largest record.
const MaxBytes = 80 << 20

// Errors of a [Store] that answers. Any other error may pass.
var (
	ErrMissing  = errors.New("it is missing")
	ErrTaken    = errors.New("the name is taken")
	ErrTooLarge = errors.New("it is larger than any that Turnlog writes")
)

// Store is a place for objects, whose names are "GROUP/NAME". It is safe for concurrent use, and its errors show no key.
type Store interface {
	// Create stores an object durably, whole or not at all. It returns [ErrTaken] in
	// place of overwriting one, unless the service has no conditional writes.
	Create(ctx context.Context, name string, data []byte) error
	Read(ctx context.Context, name string) ([]byte, error)
	// List yields a group's objects in the order of their names, fetching up to page of them at a time.
	List(ctx context.Context, group string, page int) iter.Seq2[Info, error]
	// Delete passes over objects that are missing.
	Delete(ctx context.Context, names ...string) error
	// Secrets are the values of the variables that give access to the store.
	Secrets() []string
}

// Info describes an object.
type Info struct {
	Name string
	Size int64
}

var scheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)

// Open returns the store at a folder's path or at "s3://BUCKET/PREFIX". It does not touch it.
// Its errors do not repeat the location, which may have been written with a key in it.
func Open(location string) (Store, error) {
	match := scheme.FindStringSubmatch(location)
	switch {
	case match == nil && location != "" && !strings.HasPrefix(strings.ToLower(location), "s3:"):
		return openFolder(location)
	case match != nil && strings.EqualFold(match[1], "file") && strings.HasPrefix(location[len(match[0]):], "/"):
		return openFolder(location[len(match[0]):])
	case match != nil && strings.EqualFold(match[1], "s3"):
		return openBucket(location[len(match[0]):])
	}
	return nil, errors.New("a replica is a folder or s3://BUCKET/PREFIX; the address of an S3 service goes in AWS_ENDPOINT_URL")
}
