// Package binscan cuts binary data into its fields, so that a decoder checks for failure once and not after each.
package binscan

import "encoding/binary"

// Cursor reads from the start of Rest. Once a field is missing or malformed, it is Failed, has no Rest and gives zero values.
type Cursor struct {
	Rest   []byte
	Failed bool
}

// Take returns the next n bytes, which are no copy.
func (c *Cursor) Take(n uint64) (taken []byte) {
	if n > uint64(len(c.Rest)) {
		c.Rest, c.Failed = nil, true
		return nil
	}
	taken, c.Rest = c.Rest[:n:n], c.Rest[n:]
	return taken
}

// Fixed is Take for a length that the format fixes. It returns n bytes even if it fails.
func (c *Cursor) Fixed(n uint64) []byte {
	if taken := c.Take(n); taken != nil {
		return taken
	}
	return make([]byte, n)
}

// Byte returns the next byte.
func (c *Cursor) Byte() byte { return c.Fixed(1)[0] }

// Uvarint reads what [binary.AppendUvarint] wrote.
func (c *Cursor) Uvarint() uint64 {
	n, width := binary.Uvarint(c.Rest)
	c.pass(width)
	return n
}

// Varint reads what [binary.AppendVarint] wrote.
func (c *Cursor) Varint() int64 {
	n, width := binary.Varint(c.Rest)
	c.pass(width)
	return n
}

func (c *Cursor) pass(width int) {
	if width <= 0 {
		c.Rest, c.Failed = nil, true
		return
	}
	c.Rest = c.Rest[width:]
}
