package reader

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxExportLine  = journal.MaxDataBytes + 1<<20
	maxExportBytes = 16 << 30
)

var errTooLong = errors.New("a line may have 65 MiB and a file 16 GiB")

// ExportError says why an export is refused. Its message holds nothing from the file.
type ExportError struct {
	Line   int
	Reason string
}

func (e ExportError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// Exported is an event of an export, or its session's instructions.
type Exported struct {
	Line       int
	JournalSeq uint64
	Event      event.Event
	Data       []byte // Event as it is stored: JSON on one line

	// Private marks the instructions. Data is their text, and Event has only its Type.
	Private bool
	// File is the content of a FileAdded's file. It can be read until the range goes on.
	File io.Reader
}

// exportLine is any line after the header.
type exportLine struct {
	Entry
	Instructions *string `json:"instructions"`
	FileData     []byte  `json:"file_data"`
	End          bool    `json:"end"`
}

// ReadExport reads the header of what [Reader.Export] wrote, and returns the events
// to range over once. Only a range that ends with no error has seen the whole export.
// A file that was cut or altered gives an [ExportError]; one that was only saved again does not.
func ReadExport(export io.Reader) (session uuid.UUID, events iter.Seq2[Exported, error], err error) {
	in := &meter{r: transform.NewReader(export, unicode.BOMOverride(transform.Nop))}
	r := &exportReader{in: in, values: json.NewDecoder(in)}
	if session, err = r.header(); err != nil {
		return uuid.Nil, nil, err
	}
	return session, func(yield func(Exported, error) bool) {
		for {
			e, more, err := r.next()
			if (!more && err == nil) || !yield(e, err) || err != nil {
				return
			}
		}
	}, nil
}

// exportReader reads JSON values instead of lines, so a file that was pretty-printed loads too.
type exportReader struct {
	in     *meter
	values *json.Decoder
	line   int           // where the last value starts
	check  string        // of the last value
	file   *exportedFile // of the last FileAdded
}

func (r *exportReader) refuse(format string, args ...any) error {
	return ExportError{max(r.line, 1), fmt.Sprintf(format, args...)}
}

func (r *exportReader) header() (uuid.UUID, error) {
	const foreign = "this is not a Turnlog export in JSON Lines"
	object, err := r.value()
	if errors.Is(err, io.EOF) {
		return uuid.Nil, r.refuse("the file is empty")
	} else if refused, ok := errors.AsType[ExportError](err); ok {
		return uuid.Nil, r.refuse("%s: %s", foreign, refused.Reason)
	} else if err != nil {
		return uuid.Nil, err
	}
	var header struct {
		Version   int       `json:"turnlog_export"`
		SessionID uuid.UUID `json:"session_id"`
	}
	err = json.Unmarshal(object, &header)
	if header.Version > exportVersion {
		return uuid.Nil, r.refuse("the export is of version %d, which needs a newer Turnlog", header.Version)
	}
	if err != nil || header.Version < 1 || header.SessionID == uuid.Nil {
		return uuid.Nil, r.refuse(foreign + ", or its first line is damaged or missing")
	}
	return header.SessionID, r.verify(object)
}

func (r *exportReader) nextLine() (line exportLine, err error) {
	object, err := r.value()
	if errors.Is(err, io.EOF) {
		return line, r.refuse("the file is cut short after this line: its end mark is missing")
	} else if err != nil {
		return line, err
	}
	if err := r.verify(object); err != nil {
		return line, err
	}
	if json.Unmarshal(object, &line) != nil {
		return line, r.refuse("this is not an event")
	}
	return line, nil
}

func (r *exportReader) next() (e Exported, more bool, err error) {
	if r.file != nil {
		if err := r.file.skip(); err != nil {
			return e, false, err
		}
	}
	line, err := r.nextLine()
	e.Line, e.JournalSeq = r.line, line.JournalSeq
	switch {
	case err != nil:
		return e, false, err
	case line.End:
		return e, false, r.end()
	case line.Instructions != nil:
		e.Event.Type, e.Data, e.Private = event.InstructionsSaved, []byte(*line.Instructions), true
		return e, true, nil
	case json.Unmarshal(line.Event, &e.Event) != nil:
		return e, false, r.refuse("this is not an event")
	case e.Event.Type == event.FileAdded:
		r.file = &exportedFile{from: r, left: e.Event.Size}
		e.File = r.file
	}
	if e.Data, err = storedForm(&e.Event, line.Event); err != nil {
		return e, false, r.refuse("the event is nested too deeply to be served")
	}
	return e, true, nil
}

func (r *exportReader) end() error {
	_, err := r.value()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil || errors.As(err, &ExportError{}) {
		return r.refuse("there is more after the end mark; an export holds one session")
	}
	return err
}

// value returns the next JSON value, or io.EOF if only white space is left.
func (r *exportReader) value() (json.RawMessage, error) {
	var object json.RawMessage
	r.in.limit = min(r.values.InputOffset()+maxExportLine, maxExportBytes)
	err := r.values.Decode(&object)
	if errors.Is(err, io.EOF) {
		return nil, err
	}
	ahead, _ := io.ReadAll(r.values.Buffered())
	if err != nil {
		ahead = bytes.TrimLeft(ahead, " \t\r\n") // It starts before the value that failed.
	}
	r.line = 1 + r.in.newlines - countLines(ahead) - countLines(object)
	switch {
	case errors.Is(err, errTooLong):
		return nil, r.refuse("%v", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, r.refuse("the file is cut short in this line")
	case errors.As(err, new(*json.SyntaxError)):
		return nil, r.refuse("the line is not whole JSON")
	case err == nil && !utf8.Valid(object):
		return nil, r.refuse("the line is not UTF-8; save the file as UTF-8")
	}
	return object, err
}

func (r *exportReader) verify(object []byte) error {
	fields, err := fieldsOf(object)
	written := fields[checkKey]
	delete(fields, checkKey)
	if r.check = nextCheck(r.check, fields); err != nil || written != r.check {
		return r.refuse("the line fails its check: it was altered, or a line before it was removed or moved")
	}
	return nil
}

// storedForm undoes an editor's spacing, escapes and order of keys. An event with
// fields that this version does not know keeps them, and only loses its spacing.
func storedForm(e *event.Event, written []byte) ([]byte, error) {
	// A journal page holds its events three levels down, and decoders limit the depth.
	var nested bytes.Buffer
	if err := json.Compact(&nested, fmt.Appendf(nil, "[[[%s]]]", written)); err != nil {
		return nil, err
	}
	compact := nested.Bytes()[3 : nested.Len()-3]
	if ours, err := event.Marshal(e); err == nil && !bytes.Equal(ours, compact) && sameValues(ours, compact) {
		return ours, nil
	}
	return compact, nil
}

func sameValues(a, b []byte) bool {
	fieldsA, errA := fieldsOf(a)
	fieldsB, errB := fieldsOf(b)
	return errA == nil && errB == nil && reflect.DeepEqual(fieldsA, fieldsB)
}

// meter counts what is read, and refuses to read past a limit.
type meter struct {
	r           io.Reader
	read, limit int64
	newlines    int
}

func (m *meter) Read(p []byte) (int, error) {
	if m.read > m.limit {
		return 0, errTooLong
	}
	n, err := m.r.Read(p)
	m.read, m.newlines = m.read+int64(n), m.newlines+countLines(p[:n])
	return n, err
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
