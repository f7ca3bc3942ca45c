package stock

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/journal/event"
)

// Errors for adapters.
var (
	// ErrAnswered refuses a [Stale] request with a 409.
	ErrAnswered = errors.New("no open gate fits the answer")
	// ErrNoBlock says that a file is at an address which no block can hold, so it can only be kept as an extra.
	ErrNoBlock = errors.New("only an image can be given by its address")

	errDataURL = errors.New("a file's data URL must have content, in base64 or percent-encoded")
)

// fileLink is a link that [Reply.URL] gave, which comes back when a client edits a message from its history.
var fileLink = regexp.MustCompile(`/v1/files/([\w-]+)$`)

// File makes a block of a file in a user's message. The media type and the name may be empty.
func File(address, mediaType, name string) (b event.Block, err error) {
	var data []byte
	var id uuid.UUID
	if len(address) > len("data:") && strings.EqualFold(address[:len("data:")], "data:") {
		header, content, _ := strings.Cut(address[len("data:"):], ",")
		if data, err = decode(content, strings.HasSuffix(strings.ToLower(header), ";base64")); err != nil || len(data) == 0 {
			return b, errDataURL
		}
		if address = ""; mediaType == "" || strings.HasSuffix(mediaType, "/*") {
			mediaType = header
		}
	} else if link := fileLink.FindStringSubmatch(address); link != nil && files.Linked(link[1]) != uuid.Nil {
		address, id = "", files.Linked(link[1])
	}
	mediaType, _, _ = strings.Cut(strings.ToLower(mediaType), ";")
	switch family, _, _ := strings.Cut(mediaType, "/"); {
	case family == "image":
		return event.Block{Type: event.ImageBlock, MediaType: mediaType, Name: name, Source: event.ImageSource{URL: address, Data: data, FileID: id}}, nil
	case data == nil && id == uuid.Nil:
		return b, ErrNoBlock
	case family == "audio":
		return event.Block{Type: event.AudioBlock, MediaType: mediaType, Name: name, Data: data, FileID: id}, nil
	}
	return event.Block{Type: event.DocumentBlock, MediaType: mediaType, Name: name, Data: data, FileID: id}, nil
}

func decode(content string, isBase64 bool) ([]byte, error) {
	content, err := url.PathUnescape(content)
	if err != nil || !isBase64 {
		return []byte(content), err
	}
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(content, "=\r\n"))
}
