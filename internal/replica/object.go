package replica

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"github.com/turnlog/turnlog/internal/commits"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
)

// An object is the magic, the version, the header's length, the header, the compressed entries and the
// SHA-256 of all that. Every later version keeps the first two and the last, so that it is never taken for damage.
const (
	magic         = "turnlog-replica\n"
	formatVersion = 1
	headerAt      = len(magic) + 2 + 4
)

// header says where an object belongs. A part of a snapshot has only Name, Store and Previous.
type header struct {
	Name     string    `json:"name"`
	Store    uuid.UUID `json:"store"`
	Previous string    `json:"previous,omitzero"` // the checksum of the log's object that it follows

	Time      time.Time      `json:"time,omitzero"`       // when it was made
	Cursor    commits.Cursor `json:"cursor,omitzero"`     // how far the store's feed has come, at the object's end
	MidCommit bool           `json:"mid_commit,omitzero"` // its last commit may go on in the next object
	First     uint64         `json:"first,omitzero"`      // the number at which this run of the log began
	Began     time.Time      `json:"began,omitzero"`      // when it did
	Offset    int64          `json:"offset,omitzero"`     // the bytes of that run before the object

	// Of a snapshot:
	Parts     int   `json:"parts,omitzero"`
	PartBytes int64 `json:"part_bytes,omitzero"`
	Until     int64 `json:"until,omitzero"`     // the last commit before it was finished
	Forgotten int64 `json:"forgotten,omitzero"` // up to when it lacks deletions
}

// object is one whose checksum is right.
type object struct {
	header
	body []byte // compressed
	sum  string
	size int64
}

// damage is an object that is not as it was written. Trying again does not help.
type damage struct{ name, how string }

func (d damage) Error() string { return "the replica's object " + d.name + " " + d.how }

func isDamage(err error) bool { return errors.As(err, new(damage)) }

// The options are fixed, so neither can fail.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithEncoderCRC(false))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(objects.MaxBytes))

	_ = compressor.EncodeAll(nil, nil) // makes its channel now, outside any synctest bubble
)

// encode returns an object's bytes and its checksum.
func encode(h header, entries []byte) (data []byte, sum string) {
	text, _ := json.Marshal(h) // None of its fields can fail.
	data = append(make([]byte, 0, 1024+len(entries)/4), magic...)
	data = binary.BigEndian.AppendUint16(data, formatVersion)
	data = append(binary.BigEndian.AppendUint32(data, uint32(len(text))), text...)
	if len(entries) > 0 {
		data = compressor.EncodeAll(entries, data)
	}
	hash := sha256.Sum256(data)
	return append(data, hash[:]...), hex.EncodeToString(hash[:])
}

func decode(name string, data []byte) (*object, error) {
	end := len(data) - sha256.Size
	if end < headerAt || !bytes.HasPrefix(data, []byte(magic)) || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, damage{name, "is cut short or changed"}
	}
	if version := binary.BigEndian.Uint16(data[len(magic):]); version != formatVersion {
		return nil, refusal(fmt.Sprintf("it was written by a newer Turnlog, in format %d; upgrade", version))
	}
	o := &object{sum: hex.EncodeToString(data[end:]), size: int64(len(data))}
	bodyAt := headerAt + int(binary.BigEndian.Uint32(data[headerAt-4:]))
	if bodyAt > end || json.Unmarshal(data[headerAt:bodyAt], &o.header) != nil {
		return nil, damage{name, "has a header that cannot be read"}
	}
	if o.Name != name {
		return nil, damage{name, "was written under another name"}
	}
	o.body = data[bodyAt:end]
	return o, nil
}

func read(ctx context.Context, store objects.Store, name string) (*object, error) {
	switch data, err := store.Read(ctx, name); {
	case errors.Is(err, objects.ErrMissing):
		return nil, damage{name, "is missing"}
	case errors.Is(err, objects.ErrTooLarge):
		return nil, damage{name, "is larger than any that Turnlog writes"}
	case err != nil:
		return nil, err
	default:
		return decode(name, data)
	}
}

// entries decodes all of them, so that an object is used whole or not at all.
func (o *object) entries() ([]commits.Entry, error) {
	plain, err := decompressor.DecodeAll(o.body, nil)
	if err != nil {
		return nil, damage{o.Name, "cannot be decompressed"}
	}
	entries, ok := decodeEntries(plain)
	if !ok {
		return nil, damage{o.Name, "has an entry that cannot be read"}
	}
	return entries, nil
}
