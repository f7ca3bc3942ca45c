package reader

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/files"
)

// A file's bytes follow its FileAdded, in lines of their own.
const fileLineBytes = 192 << 10

// exportFile writes the bytes of the file that a stored FileAdded names.
func (r *Reader) exportFile(session uuid.UUID, added []byte, out *exportWriter) error {
	var file files.File
	if err := json.Unmarshal(added, &file); err != nil {
		return err
	}
	_, content, err := r.Files().Open(session, file.ID)
	if err != nil {
		return err
	}
	piece := make([]byte, min(file.Size, fileLineBytes))
	for left := file.Size; left > 0; left -= int64(len(piece)) {
		piece = piece[:min(left, fileLineBytes)]
		if _, err := io.ReadFull(content, piece); err != nil {
			return fmt.Errorf("reading the file %s: %w", file.ID, err)
		}
		if err := out.line(append(base64.StdEncoding.AppendEncode([]byte(`{"file_data":"`), piece), `"}`...)); err != nil {
			return err
		}
	}
	return nil
}

// exportedFile reads the lines that follow a FileAdded, up to its size.
type exportedFile struct {
	from  *exportReader
	left  int64  // to come in later lines
	piece []byte // the rest of the last line
	err   error
}

func (f *exportedFile) Read(p []byte) (int, error) {
	if len(f.piece) == 0 && f.err == nil {
		f.err = f.nextPiece()
	}
	if f.err != nil {
		return 0, f.err
	}
	n := copy(p, f.piece)
	f.piece = f.piece[n:]
	return n, nil
}

func (f *exportedFile) nextPiece() error {
	if f.left <= 0 {
		return io.EOF
	}
	line, err := f.from.nextLine()
	if err != nil {
		return err
	}
	if f.piece, f.left = line.FileData, f.left-int64(len(line.FileData)); len(f.piece) == 0 || f.left < 0 {
		return f.from.refuse("FileAdded must be followed by file_data of its size")
	}
	return nil
}

// skip passes over what has not been read.
func (f *exportedFile) skip() error {
	for f.err == nil {
		f.err = f.nextPiece()
	}
	if errors.Is(f.err, io.EOF) {
		return nil
	}
	return f.err
}
