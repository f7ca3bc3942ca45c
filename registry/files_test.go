package registry_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func photo(content io.Reader) registry.Upload {
	return registry.Upload{Name: "写真.jpg", MediaType: "image/jpeg", Content: content}
}

func (r *rig) upload(id uuid.UUID, data []byte) uuid.UUID {
	r.t.Helper()
	file, size, err := r.AddFile(background, id, photo(bytes.NewReader(data)), anyone)
	if r.must(err); size != int64(len(data)) {
		r.t.Fatalf("size = %d, want %d", size, len(data))
	}
	return file
}

func imageIn(file uuid.UUID) []event.Block {
	return []event.Block{{Type: event.ImageBlock, Source: event.ImageSource{FileID: file}}}
}

func (r *rig) show(id uuid.UUID, blocks []event.Block) {
	r.t.Helper()
	_, err := r.Submit(background, id, blocks, anyone)
	r.must(err)
	r.finished(id)
}

func (r *rig) forkWhole(id uuid.UUID) uuid.UUID {
	r.t.Helper()
	receipt, err := r.Fork(background, id, registry.Fork{}, anyone)
	r.must(err)
	return receipt.SessionID
}

func (r *rig) wantFile(id, file uuid.UUID, want []byte) {
	r.t.Helper()
	_, content, err := r.reader.Files().Open(id, file)
	r.must(err)
	got, err := io.ReadAll(content)
	if r.must(err); !bytes.Equal(got, want) {
		r.t.Fatalf("the file has %d bytes that differ from the %d that were stored", len(got), len(want))
	}
}

func (r *rig) streams(kind journal.Kind) int {
	r.t.Helper()
	heads, _, err := r.journal.Recent(kind, 0, 1000)
	r.must(err)
	return len(heads)
}

func (r *rig) wantStoredFiles(want int) {
	r.t.Helper()
	if got, notes := r.streams(event.FileStream), r.streams(event.FileNoteStream); got != want || notes != 0 {
		r.t.Fatalf("the store has %d files and %d notes, want %d and none", got, notes, want)
	}
}

func TestFilesOfAnySizeComeBackAfterACrash(t *testing.T) {
	const chunk = 16<<10 - 128
	r := newRig(t, demo.Agent{})
	id, stored := r.create(""), map[uuid.UUID][]byte{}
	for _, size := range []int{1, chunk - 1, chunk, chunk + 1, 2 * chunk, 1<<20 + 7} {
		stored[r.upload(id, noise(size))] = noise(size)
	}
	r.crash()
	stored[r.upload(id, noise(9))] = noise(9)
	for file, data := range stored {
		r.wantFile(id, file, data)
	}
	_, content, err := r.reader.Files().Open(id, r.upload(id, noise(chunk+9)))
	r.must(errors.Join(err, iotest.TestReader(content, noise(chunk+9))))
	if r.Live(id) {
		t.Error("an upload restored the session")
	}
}

// watcher keeps what it was shown of files.
type watcher struct {
	judged, input, history []event.Block
	past                   turns.Message
}

func (w *watcher) Accepts(b event.Block) bool {
	w.judged = append(w.judged, b)
	return b.Type != event.AudioBlock
}

func (w *watcher) Run(_ context.Context, turn agent.Turn) error {
	w.input = turn.Input()
	for messages, err := range turn.History() {
		if w.history = messages[0].Blocks; err != nil {
			return err
		}
	}
	for messages, err := range turns.Of(turn).Past() {
		if w.past = messages[0]; err != nil {
			return err
		}
	}
	return nil
}

func TestAgentsGetTheBytesAndEventsTheReference(t *testing.T) {
	w := &watcher{}
	r := newRig(t, w)
	id, picture, prose := r.create(""), noise(100_000), strings.Repeat("日本語の文書\r\n", 2000)
	image, document := r.upload(id, picture), r.upload(id, []byte(prose))
	r.show(id, append(imageIn(image), event.Block{Type: event.DocumentBlock, FileID: document, MediaType: "text/plain"},
		event.Block{Type: event.DocumentBlock, FileID: image}))

	for what, got := range map[string][]event.Block{"Input": w.input, "History": w.history} {
		if !bytes.Equal(got[0].Source.Data, picture) || got[1].Text != prose || got[1].Name != "写真.jpg" || !bytes.Equal(got[2].Data, picture) {
			t.Errorf("%s lacks the files' content", what)
		}
	}
	lazy := w.past.Images[0]
	encoded, err := lazy.Base64()
	if r.must(err); string(encoded) != base64.StdEncoding.EncodeToString(picture) || lazy.Size != len(encoded) ||
		!bytes.Equal(lazy.Start, picture[:turns.StartBytes]) || w.past.Blocks[0].Source.Data != nil || w.past.Blocks[1].Text != prose {
		t.Error("Past lacks a lazy image and a document's text")
	}
	if got := w.judged; got[0].MediaType != "image/jpeg" || !bytes.Equal(got[0].Source.Data, picture[:512]) || got[1].MediaType != "text/plain" {
		t.Errorf("Accepts saw %.300v", got)
	}
	for _, record := range r.records(id) {
		if len(record.Data) > 2000 {
			t.Errorf("a %s has %d bytes", event.TypeOf(record.Tag), len(record.Data))
		}
	}

	w.input = nil
	_, err = r.Rewind(background, id, registry.Rewind{TurnID: r.events(id, event.TurnStarted)[0].TurnID}, anyone)
	r.must(err)
	if r.finished(id); !bytes.Equal(w.input[0].Source.Data, picture) {
		t.Error("a regenerated turn lacks its file")
	}
}

func TestInputNamesOnlyItsSessionsFiles(t *testing.T) {
	r := newRig(t, &watcher{})
	mine, theirs := r.create(""), r.create("")
	file, large := r.upload(mine, noise(10)), r.upload(mine, noise(1<<20))
	refusal := func(id uuid.UUID, blocks []event.Block) string {
		t.Helper()
		_, err := r.Submit(background, id, blocks, anyone)
		if !errors.As(err, &registry.BlockError{}) {
			t.Fatalf("Submit = %v, want a BlockError", err)
		}
		return err.Error()
	}
	if foreign, unknown := refusal(theirs, imageIn(file)), refusal(theirs, imageIn(uuid.New())); foreign != unknown {
		t.Errorf("another session's file gives %q, and an unknown one %q", foreign, unknown)
	}
	if _, _, err := r.reader.Files().Open(theirs, file); !errors.Is(err, files.ErrNotFound) {
		t.Errorf("Open = %v, want ErrNotFound", err)
	}
	var many []event.Block
	for range 257 {
		many = append(many, imageIn(large)...)
	}
	for want, blocks := range map[string][]event.Block{
		"cannot take": {{Type: event.AudioBlock, FileID: file}},
		"beside it":   {{Type: event.DocumentBlock, FileID: file, Text: "both"}},
		"256 MiB":     many,
	} {
		if got := refusal(mine, blocks); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATurnWhoseFileCannotBeReadFails(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id := r.create("/tool")
	gate, file := r.gate(id), r.upload(id, noise(10))
	_, err := r.Submit(background, id, imageIn(file), anyone)
	r.must(errors.Join(err, r.journal.Delete(journal.Stream{Kind: event.FileStream, ID: file}), r.answer(id, gate, event.ActionDeny)))
	r.finished(id)
	if failed := r.events(id, event.TurnFailed); len(failed) != 1 || failed[0].Err.Kind != "file_unreadable" {
		t.Errorf("events: %s", r.types(id))
	}
}

func TestALostFileDoesNotEndItsSession(t *testing.T) {
	w := &watcher{}
	r := newRig(t, w)
	id := r.create("")
	lost, whole := r.upload(id, noise(10)), r.upload(id, noise(20))
	r.show(id, append(imageIn(lost), imageIn(whole)...))
	r.must(r.journal.Delete(journal.Stream{Kind: event.FileStream, ID: lost}))
	fork := r.forkWhole(id)
	r.show(fork, text("and on"))
	if !strings.Contains(w.history[0].Text, "not available") || !strings.Contains(w.past.Blocks[0].Text, "not available") ||
		!bytes.Equal(w.history[1].Source.Data, noise(20)) || len(w.past.Images) != 1 || len(r.events(fork, event.TurnDone)) != 2 {
		t.Errorf("History has %v and Past %v, after: %s", w.history, w.past, r.types(fork))
	}
}

func TestWhatATurnReadsOfFilesIsBounded(t *testing.T) {
	w := &watcher{}
	r := newRig(t, w)
	id := r.create("")
	document := event.Block{Type: event.DocumentBlock, FileID: r.upload(id, bytes.Repeat([]byte("a"), 1<<20))}
	if _, err := r.Submit(background, id, slices.Repeat([]event.Block{document}, 33), anyone); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("33 MiB of text: %v", err)
	}
	r.show(id, slices.Concat(slices.Repeat([]event.Block{document}, 17), imageIn(document.FileID), imageIn(document.FileID)))
	if len(w.past.Blocks[16].Text) != 1<<20 || &w.input[17].Source.Data[0] != &w.input[18].Source.Data[0] {
		t.Error("the open turn lacks a document, or a file was read twice")
	}
	r.show(id, text("and on"))
	if len(w.past.Blocks[15].Text) != 1<<20 || !strings.Contains(w.past.Blocks[16].Text, "not available") {
		t.Error("an earlier turn's text was not read up to 16 MiB, and no further")
	}
}

func TestForksShareFilesUntilTheLastGoes(t *testing.T) {
	r := newRig(t, demo.Agent{})
	source := r.create("")
	used := r.upload(source, noise(50_000))
	r.show(source, imageIn(used))
	unused := r.upload(source, noise(20))
	receipt, err := r.Fork(background, source, registry.Fork{NewSession: registry.NewSession{Blocks: imageIn(unused)}}, anyone)
	r.must(err)
	r.finished(receipt.SessionID)
	last, late := r.forkWhole(receipt.SessionID), r.upload(source, noise(30))
	if _, err := r.reader.Files().Find(last, late); !errors.Is(err, files.ErrNotFound) {
		t.Errorf("a file from after the fork: %v, want ErrNotFound", err)
	}
	r.wantStoredFiles(3)

	r.must(errors.Join(r.Delete(background, source), r.Delete(background, receipt.SessionID)))
	r.restart()
	r.wantStoredFiles(2)
	r.wantFile(last, used, noise(50_000))
	r.wantFile(last, unused, noise(20))

	_, err = r.Expire(background, time.Now())
	r.must(err)
	for deadline := time.Now().Add(time.Minute); r.streams(event.FileNoteStream) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	r.wantStoredFiles(0)
}

func TestRacingForksUploadsAndDeletesLoseAndLeakNothing(t *testing.T) {
	r := newRig(t, demo.Agent{})
	for range 20 {
		source := r.create("")
		file := r.upload(source, noise(100))
		var racers sync.WaitGroup
		var forks [3]registry.Receipt
		for i := range forks {
			racers.Go(func() { forks[i], _ = r.Fork(background, source, registry.Fork{}, anyone) })
		}
		racers.Go(func() { _, _, _ = r.AddFile(background, source, photo(strings.NewReader("late")), anyone) })
		r.must(r.Delete(background, source))
		racers.Wait()
		for _, fork := range forks {
			if fork.SessionID != uuid.Nil {
				r.wantFile(fork.SessionID, file, noise(100))
				r.must(r.Delete(background, fork.SessionID))
			}
		}
		r.wantStoredFiles(0)
	}
}

func TestAFailedOrRepeatedUploadLeavesNothing(t *testing.T) {
	r := newRig(t, demo.Agent{})
	id, keyed := r.create(""), registry.Origin{Key: "k"}
	cut := io.MultiReader(bytes.NewReader(noise(1<<20)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, _, err := r.AddFile(background, id, photo(cut), keyed); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a body that is cut off: %v", err)
	}
	if _, _, err := r.AddFile(background, id, photo(strings.NewReader("")), keyed); !errors.As(err, &registry.FieldError{}) {
		t.Errorf("an empty file: %v", err)
	}
	r.wantStoredFiles(0)

	first, _, err := r.AddFile(background, id, photo(strings.NewReader("same")), keyed)
	r.must(err)
	if again, _, err := r.AddFile(background, id, photo(strings.NewReader("same")), keyed); again != first || err != nil {
		t.Errorf("a repeat gave %s, %v; want %s", again, err, first)
	}
	if _, _, err := r.AddFile(background, id, photo(strings.NewReader("else")), keyed); !errors.Is(err, registry.ErrIdempotencyConflict) {
		t.Errorf("other bytes: %v", err)
	}
	r.wantStoredFiles(1)
	r.wantEvents(id, "FileAdded")
}

// The store's file is copied while each commit holds up all writing, which is what a kill then would leave.
func TestAKillAtAnyCommitLeavesOnlyFilesThatASessionHas(t *testing.T) {
	var remains []string
	var copying atomic.Bool
	r := newRig(t, demo.Agent{}, func(r *rig) {
		r.store.AfterSync = func(journal.Commit) error {
			if !copying.Load() {
				return nil
			}
			remains = append(remains, t.TempDir())
			return copyStore(r.dir, remains[len(remains)-1])
		}
	})
	source, bystander := r.create(""), r.create("")
	copying.Store(true)
	data := noise(600_000)
	inTheMiddle := readerFunc(func([]byte) (int, error) {
		r.must(r.Update(background, bystander, registry.Changes{Title: new("a commit")}, anyone))
		return 0, io.EOF
	})
	_, _, err := r.AddFile(background, source, photo(io.MultiReader(bytes.NewReader(data[:500_000]), inTheMiddle, bytes.NewReader(data[500_000:]))), anyone)
	r.must(err)
	fork := r.forkWhole(source)
	export := r.export(fork)
	r.must(errors.Join(r.Delete(background, source), r.Delete(background, fork)))
	_, err = r.Import(background, io.MultiReader(strings.NewReader(export[:strings.LastIndex(export, `{"end"`)]), inTheMiddle))
	if copying.Store(false); err == nil || len(remains) < 10 {
		t.Fatalf("an import with no end gave %v, after %d commits", err, len(remains))
	}
	r.wantStoredFiles(0)

	for _, dir := range remains {
		after, had := newRigIn(t, dir, demo.Agent{}), map[uuid.UUID]bool{}
		for _, id := range []uuid.UUID{source, fork} {
			list, _ := after.reader.Files().List(id) // A session that is not there has none.
			for _, file := range list {
				after.wantFile(id, file.ID, data)
				had[file.ID] = true
			}
		}
		after.wantStoredFiles(len(had))
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func copyStore(from, to string) error {
	data, err := os.ReadFile(filepath.Join(from, journal.FileName))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, journal.FileName), data, 0o600)
}
