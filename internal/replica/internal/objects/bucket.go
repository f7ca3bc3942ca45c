package objects

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/errgroup"
)

const (
	answerTimeout = 15 * time.Second // for the service to begin its answer
	slowestRate   = 64 << 10         // bytes a second, below which a transfer is given up
	listTimeout   = 15 * time.Minute // for all pages of a list
	deleteWidth   = 16
)

// bucket keeps objects in an S3 service. It tries each request once, as its callers know which can be repeated.
type bucket struct {
	client       *minio.Core
	name, prefix string
	secrets      []string
	// unconditional is set once the service has refused the header that forbids overwriting.
	unconditional atomic.Bool
}

func openBucket(location string) (Store, error) {
	if strings.ContainsAny(location, "@?#") {
		return nil, errors.New("write the replica as s3://BUCKET/PREFIX, and its keys and address in the AWS_* variables")
	}
	name, prefix, _ := strings.Cut(location, "/")
	if err := s3utils.CheckValidBucketNameStrict(name); err != nil {
		return nil, fmt.Errorf("the replica's bucket: %w", err)
	}
	opts := &minio.Options{Region: variable("AWS_REGION", "AWS_DEFAULT_REGION"), MaxRetries: 1}
	host, err := endpoint(opts)
	if err != nil {
		return nil, err
	}
	if opts.Transport, err = transport(); err != nil {
		return nil, err
	}
	provider, err := keys()
	if err != nil {
		return nil, err
	}
	opts.Creds = credentials.New(provider)
	client, err := minio.NewCore(host, opts)
	if err != nil {
		return nil, fmt.Errorf("the replica's service: %w", err)
	}
	client.SetS3EnableDualstack(false) // which a private endpoint for Amazon's service may lack
	return &bucket{client: client, name: name, prefix: strings.Trim(path.Clean("/"+prefix), "/"), secrets: secretValues()}, nil
}

func (b *bucket) key(name string) string { return path.Join(b.prefix, name) }

func (b *bucket) Secrets() []string { return b.secrets }

func transferTime(size int64) time.Duration {
	return answerTimeout + time.Duration(size/slowestRate)*time.Second
}

func (b *bucket) Create(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, transferTime(int64(len(data))))
	defer cancel()
	opts := minio.PutObjectOptions{ContentType: "application/octet-stream", DisableContentSha256: true}
	conditional := !b.unconditional.Load()
	if conditional {
		opts.SetMatchETagExcept("*")
	}
	sum := md5.Sum(data) // by which the service refuses bytes that changed on their way
	_, err := b.client.PutObject(ctx, b.name, b.key(name), bytes.NewReader(data), int64(len(data)), base64.StdEncoding.EncodeToString(sum[:]), "", opts)
	switch status := minio.ToErrorResponse(err).StatusCode; {
	case status == http.StatusPreconditionFailed:
		return ErrTaken
	case status == http.StatusNotImplemented && conditional:
		b.unconditional.Store(true)
		return b.Create(ctx, name, data)
	}
	return b.explain(err)
}

func (b *bucket) Read(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, info, _, err := b.client.GetObject(ctx, b.name, b.key(name), minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, ErrMissing
	} else if err != nil {
		return nil, b.explain(err)
	}
	defer body.Close()
	defer time.AfterFunc(transferTime(info.Size), cancel).Stop()
	data, err := io.ReadAll(io.LimitReader(body, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, b.explain(err)
}

func (b *bucket) List(ctx context.Context, group string, page int) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		prefix := b.key(group) + "/"
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, MaxKeys: page, FetchOwner: new(false)}) {
			if object.Err != nil {
				yield(Info{}, b.explain(object.Err))
				return
			}
			if !yield(Info{group + "/" + strings.TrimPrefix(object.Key, prefix), object.Size}, nil) {
				return
			}
		}
		if err := ctx.Err(); err != nil { // The library ends such a list as if it were whole.
			yield(Info{}, err)
		}
	}
}

// Delete makes a request for each object, as not every service can delete many with one.
func (b *bucket) Delete(ctx context.Context, names ...string) error {
	deleting, ctx := errgroup.WithContext(ctx)
	deleting.SetLimit(deleteWidth)
	for _, name := range names {
		deleting.Go(func() error {
			err := b.client.RemoveObject(ctx, b.name, b.key(name), minio.RemoveObjectOptions{})
			if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
				return nil
			}
			return err
		})
	}
	return b.explain(deleting.Wait())
}

// explain keeps only the code of a service's answer, whose words may quote the request with its keys.
func (b *bucket) explain(err error) error {
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered || answer.StatusCode == 0 {
		return err
	}
	code, _, _ := strings.Cut(answer.Code, " ")
	if len(code) > 64 || strings.Trim(code, "0123456789") == "" {
		code = http.StatusText(answer.StatusCode)
	}
	return fmt.Errorf("the S3 service answered %d %s%s", answer.StatusCode, code, cmp.Or(advice[code], advice[http.StatusText(answer.StatusCode)]))
}

var advice = map[string]string{
	"NoSuchBucket":                 "; create the bucket",
	"InvalidAccessKeyId":           "; check AWS_ACCESS_KEY_ID",
	"SignatureDoesNotMatch":        "; check AWS_SECRET_ACCESS_KEY",
	"ExpiredToken":                 "; renew AWS_SESSION_TOKEN",
	"RequestTimeTooSkewed":         "; set this machine's clock",
	"AuthorizationHeaderMalformed": "; check AWS_REGION",
	"Moved Permanently":            "; check AWS_REGION",
	"Forbidden":                    "; the keys must be allowed to list, read, write and delete under the prefix",
}
