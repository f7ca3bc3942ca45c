package files

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/google/uuid"
)

// A link is a session's id, a file's id, a time in Unix seconds, and a signature of those three.
// The file's own secret signs it, so it lasts through restarts and needs no setting.
const (
	linkFileAt      = 16
	linkTimeAt      = 32
	linkSignatureAt = 40
)

var linkEncoding = base64.RawURLEncoding.Strict()

// Link returns a text that opens one file of one session until a time, for whoever holds it. It is safe in a URL.
func (r Reader) Link(session, id uuid.UUID, until time.Time) (string, error) {
	if _, err := r.Find(session, id); err != nil {
		return "", err
	}
	claim := binary.BigEndian.AppendUint64(slices.Concat(session[:], id[:]), uint64(until.Unix()))
	signature, err := r.sign(claim)
	return linkEncoding.EncodeToString(append(claim, signature...)), err
}

// Follow returns what a link names. One that is malformed, altered or out of date is [ErrNotFound].
func (r Reader) Follow(link string, now time.Time) (session, id uuid.UUID, err error) {
	data, err := linkEncoding.DecodeString(link)
	if err != nil || len(data) != linkSignatureAt+sha256.Size || now.Unix() >= int64(binary.BigEndian.Uint64(data[linkTimeAt:])) {
		return uuid.Nil, uuid.Nil, ErrNotFound
	}
	signature, err := r.sign(data[:linkSignatureAt])
	if err != nil {
		return uuid.Nil, uuid.Nil, err
	}
	if !hmac.Equal(signature, data[linkSignatureAt:]) {
		return uuid.Nil, uuid.Nil, ErrNotFound
	}
	return uuid.UUID(data), uuid.UUID(data[linkFileAt:]), nil
}

// Linked returns the file that a link names, or [uuid.Nil]. It checks nothing but the link's form.
func Linked(link string) uuid.UUID {
	data, err := linkEncoding.DecodeString(link)
	if err != nil || len(data) != linkSignatureAt+sha256.Size {
		return uuid.Nil
	}
	return uuid.UUID(data[linkFileAt:])
}

func (r Reader) sign(claim []byte) ([]byte, error) {
	secret, err := r.Journal.Get(streamOf(uuid.UUID(claim[linkFileAt:])), 1)
	if err != nil {
		return nil, named(err)
	}
	mac := hmac.New(sha256.New, secret.Data)
	mac.Write(claim)
	return mac.Sum(nil), nil
}
