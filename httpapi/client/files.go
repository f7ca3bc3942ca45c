package client

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

// NewFile is a file to upload.
type NewFile struct {
	Name      string // if it has one
	MediaType string // application/octet-stream if empty
	Content   io.Reader
}

// File is a file that a session has.
type File struct {
	ID        uuid.UUID `json:"file_id"`
	Size      int64     `json:"size"`
	Name      string    `json:"-"`
	MediaType string    `json:"-"`
}

// Block attaches the file to an input of its session: as an image or audio if its media type is one, and otherwise as a document.
func (f File) Block() event.Block {
	switch kind, _, _ := strings.Cut(strings.ToLower(f.MediaType), "/"); event.BlockType(kind) {
	case event.ImageBlock:
		return event.Block{Type: event.ImageBlock, MediaType: f.MediaType, Source: event.ImageSource{FileID: f.ID}}
	case event.AudioBlock:
		return event.Block{Type: event.AudioBlock, MediaType: f.MediaType, FileID: f.ID}
	}
	return event.Block{Type: event.DocumentBlock, MediaType: f.MediaType, Name: f.Name, FileID: f.ID}
}

// Upload stores a file with a session, live or stored. It reads the content once, so it is never repeated.
func (c *Client) Upload(ctx context.Context, session uuid.UUID, upload NewFile, opts ...RequestOption) (File, error) {
	file := File{Name: upload.Name, MediaType: cmp.Or(upload.MediaType, "application/octet-stream")}
	header := http.Header{"Content-Type": {file.MediaType}}
	for _, opt := range opts {
		opt(header)
	}
	path := sessionPath(session, "/files?%s", queryOf(0, map[string]string{"name": file.Name}).Encode())
	resp, err := c.send(ctx, http.MethodPost, path, header, io.NopCloser(upload.Content))
	if err == nil {
		err = decode(resp, &file)
	}
	return file, err
}

// Download returns a file's bytes, and their number. The caller must close them.
func (c *Client) Download(ctx context.Context, session, file uuid.UUID) (content io.ReadCloser, size int64, err error) {
	return c.download(ctx, sessionPath(session, "/files/%s", file))
}

// Link is an address from which anyone can load one file, for a short time.
type Link struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Link returns a whole URL for a file, such as an <img> needs.
func (c *Client) Link(ctx context.Context, session, file uuid.UUID) (Link, error) {
	link, err := get[Link](ctx, c, sessionPath(session, "/files/%s/link", file))
	if err == nil {
		link.URL = c.base + link.URL
	}
	return link, err
}
