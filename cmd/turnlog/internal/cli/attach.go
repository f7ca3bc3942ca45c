package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// sniffBytes is all that [http.DetectContentType] reads.
const sniffBytes = 512

// attachments are the files of one input. They are opened first, so that a wrong path stores nothing.
type attachments struct {
	files   []*os.File
	uploads []client.NewFile
}

func (a *attachments) open(paths []string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		a.files = append(a.files, file)
		content := bufio.NewReader(file)
		start, err := content.Peek(sniffBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(start) == 0 {
			return fmt.Errorf("%s is empty", SafeLine(path))
		}
		a.uploads = append(a.uploads, client.NewFile{Name: filepath.Base(path), MediaType: mediaTypeOf(path, start), Content: content})
	}
	return nil
}

func (a *attachments) close() {
	for _, file := range a.files {
		_ = file.Close() // It was only read.
	}
}

// mediaTypeOf trusts a file's first bytes over its name, unless they say little.
func mediaTypeOf(path string, start []byte) string {
	mediaType := http.DetectContentType(start)
	if mediaType == "application/octet-stream" || mediaType == "application/zip" {
		mediaType = cmp.Or(mime.TypeByExtension(filepath.Ext(path)), mediaType)
	}
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return mediaType
}

// upload returns the blocks that name the files. With a key, a repeat gets the same ones.
func (a *attachments) upload(ctx context.Context, s server, session uuid.UUID, key string) (blocks []event.Block, err error) {
	for i, upload := range a.uploads {
		var opts []client.RequestOption
		if key != "" {
			opts = append(opts, client.IdempotencyKey(fmt.Sprintf("%s/%d", key, i)))
		}
		file, err := s.Upload(ctx, session, upload, opts...)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, file.Block())
	}
	return blocks, nil
}
