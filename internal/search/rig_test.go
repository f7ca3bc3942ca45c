package search

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
	"github.com/turnlog/turnlog/registry"
	"github.com/turnlog/turnlog/sse"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// eager files and purges at once, in batches of a few messages.
var eager = tuning{
	gather: time.Millisecond, batchBytes: 400, fileEvery: 5 * time.Millisecond, fileAtCount: 2, fileAtBytes: 1 << 20,
	maxUnfiledCount: 100, maxUnfiledBytes: 16 << 20, maxFileBytes: 1 << 20, purgeRate: 1 << 40, closeTime: time.Minute,
}

// rig is an index on a real store, whose sessions have an agent that says nothing, or the demo.
type rig struct {
	*testing.T
	opts    Options
	journal *journal.Journal
	reader  *reader.Reader
	live    *registry.Registry
	index   *Index
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, opts: Options{Dir: t.TempDir(), tuning: eager}}
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *rig) open() {
	var err error
	r.journal, err = journal.Open(r.opts.Dir, journal.Options{Folds: map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold}})
	r.must(err)
	r.live, err = registry.Open(r.journal, sse.NewHub(r.journal, sse.Options{}), registry.Options{AutoRestore: true, Agents: []registry.Agent{
		{Name: "silent", Agent: agent.Func(func(context.Context, agent.Turn) error { return nil })},
		{Name: "demo", Agent: demo.Agent{}},
	}})
	r.must(err)
	r.reader, r.index = reader.New(r.journal), Open(r.journal, r.opts)
}

func (r *rig) close() {
	r.must(r.live.Close(context.Background()))
	r.index.Close()
	r.must(r.journal.Close())
}

// reopen closes the index alone, and opens it again after meanwhile.
func (r *rig) reopen(meanwhile func()) {
	r.index.Close()
	meanwhile()
	r.index = Open(r.journal, r.opts)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting for " + what)
		}
	}
}

func (r *rig) start(wanted registry.NewSession, texts ...string) uuid.UUID {
	receipt, err := r.live.Start(r.Context(), wanted, registry.Origin{})
	r.must(err)
	for _, text := range texts {
		r.say(receipt.SessionID, text)
	}
	return receipt.SessionID
}

func (r *rig) session(texts ...string) uuid.UUID { return r.start(registry.NewSession{}, texts...) }

func (r *rig) say(session uuid.UUID, text string) {
	_, err := r.live.Submit(r.Context(), session, []event.Block{event.Text(text)}, registry.Origin{})
	r.must(err)
	r.rest(session)
}

// rest waits until a session has ended its turns, or waits at a gate.
func (r *rig) rest(session uuid.UUID) (state *reader.State) {
	r.eventually("a session to rest", func() bool {
		var err error
		_, state, err = r.reader.State(session)
		r.must(err)
		return !state.Unfinished() || len(state.Gates) > 0
	})
	return state
}

func (r *rig) rename(session uuid.UUID, title string) {
	r.must(r.live.Update(r.Context(), session, registry.Changes{Title: &title}, registry.Origin{}))
}

// rewind sets the last turn aside for one with another text.
func (r *rig) rewind(session uuid.UUID, text string) {
	last, err := r.reader.Event(session, r.rest(session).LastTurn)
	r.must(err)
	_, err = r.live.Rewind(r.Context(), session, registry.Rewind{TurnID: last.TurnID, Blocks: []event.Block{event.Text(text)}}, registry.Origin{})
	r.must(err)
	r.rest(session)
}

func (r *rig) export(session uuid.UUID) string {
	var text strings.Builder
	r.must(r.reader.Export(session, &text))
	return text.String()
}

func (r *rig) load(export string) {
	_, err := r.live.Import(r.Context(), strings.NewReader(export))
	r.must(err)
}

func (r *rig) findNow(q Query) view.Found {
	if q.Limit == 0 {
		q.Limit = 1000
	}
	found, err := r.index.Find(r.Context(), q)
	r.must(err)
	return found
}

// find searches an index that has caught up.
func (r *rig) find(q Query) (found view.Found) {
	r.Helper()
	r.eventually("a complete search", func() bool {
		end, err := r.journal.Commits().End()
		r.must(err)
		c := r.index.contents.borrow()
		defer c.release()
		if !c.built || c.cursor.At < end.At || c.cursor.Seq != 0 {
			return false
		}
		found = r.findNow(q)
		return found.Complete
	})
	return found
}

// shown is each hit's snippet, with its matches in brackets.
func shown(found view.Found) (lines []string) {
	for _, hit := range found.Hits {
		lines = append(lines, bracketed(hit.Snippet, hit.Matches))
	}
	return lines
}

func bracketed(snippet string, matches []view.Match) string {
	line := []rune(snippet)
	for _, m := range slices.Backward(matches) {
		line = slices.Insert(slices.Insert(line, m.End, ']'), m.Start, '[')
	}
	return string(line)
}

func (r *rig) finds(text string, want ...string) {
	r.Helper()
	if got := shown(r.find(Query{Text: text})); !slices.Equal(got, want) {
		r.Fatalf("%s finds %q, want %q", text, got, want)
	}
}

func (r *rig) files() []string {
	paths, err := filepath.Glob(folderOf(r.opts.Dir).path("*"))
	r.must(err)
	return paths
}

// hasFiled reports whether a file has a term. The dictionary stores its bytes in its own way, so it is asked.
func (r *rig) hasFiled(term string) bool {
	for _, path := range r.files() {
		copied := filepath.Join(r.opts.Dir, "copy") // The keeper may remove the file at any time.
		content, err := os.ReadFile(path)
		if filepath.Ext(path) != fileSuffix || err != nil || bytes.HasPrefix(content, []byte("{")) {
			continue
		}
		r.must(os.WriteFile(copied, content, 0o600))
		if has, err := fileHas(copied, term); has || err != nil { // One that is half written may have it.
			return true
		}
	}
	return false
}

func fileHas(path, term string) (has bool, err error) {
	err = guarded(func() error {
		data, err := library.Open(path)
		if err != nil {
			return err
		}
		defer data.Close()
		terms := segment{data: data}.dictionary()
		has = !terms.having(term).IsEmpty()
		return terms.err
	})
	return has, err
}

func numbered(format string, count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}
