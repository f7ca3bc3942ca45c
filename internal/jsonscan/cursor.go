package jsonscan

import "bytes"

// Cursor reads nested values in one pass, where [Members] and [Items] go over a value once for each level.
type Cursor struct{ rest []byte }

// NewCursor returns a cursor that stands before the value in data.
func NewCursor(data []byte) *Cursor { return &Cursor{data} }

// Enter steps into the next value if it begins with bracket, which is '{' or '['.
func (c *Cursor) Enter(bracket byte) bool {
	for len(c.rest) > 0 && isSeparator(c.rest[0]) {
		c.rest = c.rest[1:]
	}
	rest, ok := bytes.CutPrefix(c.rest, []byte{bracket})
	c.rest = rest
	return ok
}

// Next passes the next key, still in its quotes, or value. At the end of an object or array it steps out, and returns nil.
func (c *Cursor) Next() (value []byte) {
	if value, c.rest = next(c.rest); len(value) > 0 {
		return value
	}
	c.rest = c.rest[min(1, len(c.rest)):]
	return nil
}
