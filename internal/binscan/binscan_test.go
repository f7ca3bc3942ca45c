package binscan_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/turnlog/turnlog/internal/binscan"
)

func TestOnlyWholeDataIsRead(t *testing.T) {
	data := append(binary.AppendVarint(binary.AppendUvarint([]byte{7}, 300), -300), "abcd"...)
	for size := range len(data) + 1 {
		c := binscan.Cursor{Rest: data[:size]}
		first, unsigned, signed, fixed, text := c.Byte(), c.Uvarint(), c.Varint(), c.Fixed(2), c.Take(2)
		whole := first == 7 && unsigned == 300 && signed == -300 && string(fixed)+string(text) == "abcd"
		if whole != (size == len(data)) || c.Failed == whole || len(c.Rest) > 0 || len(fixed) != 2 {
			t.Errorf("of %d bytes: %d %d %d %q %q, and then %+v", size, first, unsigned, signed, fixed, text, c)
		}
	}
}

func TestNothingIsReadAfterAnOverflow(t *testing.T) {
	c := binscan.Cursor{Rest: append(bytes.Repeat([]byte{0xff}, 11), 1, 1)}
	if n, next := c.Uvarint(), c.Byte(); n != 0 || next != 0 || !c.Failed {
		t.Errorf("got %d and %d, and then %+v", n, next, c)
	}
}
