package eventstream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

// FuzzRead checks that only JSON is yielded, that one error comes last, and that it does not matter how the bytes arrive.
func FuzzRead(f *testing.F) {
	f.Add([]byte("\ufeffdata: {\"a\":\r\ndata: 1}\r\n\r\n: ping\nerror: 2\ndata: [DONE]\n"))
	f.Add([]byte("data: {oops\n\n<html>"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		read := func(body io.Reader) (got []string) {
			var last error
			for data, err := range Read(body, Limits{Stream: MaxBytes, Event: MaxEventBytes}) {
				if last != nil || err == nil && string(data) != Done && !json.Valid(data) {
					t.Fatalf("got %q after %v", data, last)
				}
				got, last = append(got, fmt.Sprint(string(data), err)), err
			}
			if last == nil {
				t.Fatal("the stream had no end")
			}
			return got
		}
		if whole, bytewise := read(bytes.NewReader(stream)), read(iotest.OneByteReader(bytes.NewReader(stream))); !slices.Equal(whole, bytewise) {
			t.Errorf("at once %q, and byte by byte %q", whole, bytewise)
		}
	})
}
