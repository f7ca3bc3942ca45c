package commits

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// Why a cursor is refused.
var (
	ErrMalformed  = errors.New("this is not a cursor of the feed")
	ErrOtherStore = errors.New("the cursor is from another store")
	ErrDiverged   = errors.New("the store no longer has the commits that the cursor has passed, as after a restore or a salvage")
	ErrExpired    = errors.New("the cursor is so old that deletions after it are forgotten")
)

// Cursor is a place in a feed, with what it takes to tell that the feed is still the one that
// its follower read. The zero cursor is the beginning of any feed. Only the journal makes others.
type Cursor struct {
	At  int64  // the last commit that is passed
	Seq uint64 // if that is passed only in part, its last record that is

	Store uint64 // the start of the store's id
	// Known is the latest commit that has shaped what the follower saw: At, or
	// a later deletion that hid records from it. Era is the run that made that commit.
	Known int64
	Era   uint64
	// Began is the latest deletion before the follower's first read. It has seen nothing of the streams deleted up to then.
	Began int64
}

// The text of a cursor is its version, its fields and a checksum, by which one that was cut or mistyped is refused.
const (
	cursorVersion = 1
	cursorBytes   = 1 + 6*8 + crc32.Size
)

var encoding = base64.RawURLEncoding.Strict()

// String is safe in a URL. It is empty for the zero cursor.
func (c Cursor) String() string {
	if c == (Cursor{}) {
		return ""
	}
	buf := append(make([]byte, 0, cursorBytes), cursorVersion)
	for _, field := range [...]uint64{uint64(c.At), c.Seq, c.Store, uint64(c.Known), c.Era, uint64(c.Began)} {
		buf = binary.BigEndian.AppendUint64(buf, field)
	}
	return encoding.EncodeToString(binary.BigEndian.AppendUint32(buf, crc32.ChecksumIEEE(buf)))
}

// Parse reads what [Cursor.String] gave, or returns [ErrMalformed].
func Parse(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	const sumAt = cursorBytes - crc32.Size
	buf, err := encoding.DecodeString(text)
	if err != nil || len(buf) != cursorBytes || buf[0] != cursorVersion || crc32.ChecksumIEEE(buf[:sumAt]) != binary.BigEndian.Uint32(buf[sumAt:]) {
		return Cursor{}, ErrMalformed
	}
	field := func(i int) uint64 { return binary.BigEndian.Uint64(buf[1+8*i:]) }
	c := Cursor{At: int64(field(0)), Seq: field(1), Store: field(2), Known: int64(field(3)), Era: field(4), Began: int64(field(5))}
	if min(c.At, c.Began) < 0 || c.Known < max(c.At, c.Began) {
		return Cursor{}, ErrMalformed
	}
	return c, nil
}

// MarshalText is [Cursor.String].
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText is [Parse].
func (c *Cursor) UnmarshalText(text []byte) (err error) {
	*c, err = Parse(string(text))
	return err
}
