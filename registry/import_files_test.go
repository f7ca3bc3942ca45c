package registry_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/demo"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

func (r *rig) instruct(id uuid.UUID, instructions string) {
	r.t.Helper()
	quoted, err := json.Marshal(instructions)
	r.must(err)
	r.must(r.Update(background, id, registry.Changes{Settings: map[string]json.RawMessage{"instructions": quoted}}, anyone))
}

func (r *rig) wantInstructions(id uuid.UUID, want string) {
	r.t.Helper()
	settings, err := r.reader.Settings(id, r.state(id))
	if r.must(err); settings.Instructions != want {
		r.t.Fatalf("the instructions are %q, want %q", settings.Instructions, want)
	}
}

func TestAnExportCarriesInstructionsAndFiles(t *testing.T) {
	from, to := newRig(t, demo.Agent{}), newRig(t, demo.Agent{})
	id, data := from.create(""), noise(500_000)
	from.instruct(id, "outdated")
	from.instruct(id, "A secret <brief>.")
	file := from.upload(id, data)
	from.show(id, imageIn(file))
	fork, export := from.forkWhole(id), from.export(id)

	if err := to.load(export[:len(export)-30]); !errors.As(err, &reader.ExportError{}) {
		t.Fatalf("a cut export: %v", err)
	}
	to.wantStoredFiles(0)
	to.must(errors.Join(to.load(export), to.load(from.export(fork))))
	to.wantStoredFiles(1)
	if to.export(id) != export || strings.Contains(export, "outdated") {
		t.Error("the export changed on its way, or holds earlier instructions")
	}
	to.must(to.Delete(background, id))
	to.wantFile(fork, file, data)
	to.wantInstructions(fork, "A secret <brief>.")
	if slices.ContainsFunc(to.events(fork, ""), func(e event.Event) bool { return e.Type == "" || e.Type.Private() }) {
		t.Error("imported instructions are public")
	}

	var public strings.Builder
	if from.must(from.reader.ExportForEndUser(id, &public)); strings.Contains(public.String(), "secret") {
		t.Error("an end user's export holds the instructions")
	}
	to.must(to.load(public.String()))
	to.wantInstructions(id, "")
	to.wantFile(id, file, data)
}

func TestImportRefusesAMissingOrDifferentFile(t *testing.T) {
	from, to := newRig(t, demo.Agent{}), newRig(t, demo.Agent{})
	id := from.create("")
	file := from.upload(id, []byte("ours"))
	from.show(id, imageIn(file))
	refused := func(export, reason string) {
		t.Helper()
		if err := to.load(export); !errors.As(err, &reader.ExportError{}) || !strings.Contains(err.Error(), reason) {
			t.Errorf("Import = %v, want %q", err, reason)
		}
	}
	events := from.events(id, "")
	refused(forge(t, id, encodeAll(events)), "followed by file_data")
	refused(forge(t, id, encodeAll(slices.Delete(events, 2, 3))), "does not have")
	to.wantStoredFiles(0)

	_, err := to.journal.Append(background, journal.Stream{Kind: event.FileStream, ID: file}, storedRecords(from, from.upload(from.create(""), []byte("else")))...)
	to.must(err)
	refused(from.export(id), "another file")
}

func storedRecords(r *rig, file uuid.UUID) (records []journal.Record) {
	_, err := r.journal.Scan(journal.Stream{Kind: event.FileStream, ID: file}, 1, func(record journal.Record) bool {
		record.Data = bytes.Clone(record.Data)
		records = append(records, record)
		return true
	})
	r.must(err)
	return records
}

func TestABackupHoldsFiles(t *testing.T) {
	r, dir := newRig(t, demo.Agent{}), t.TempDir()
	id := r.create("")
	file := r.upload(id, noise(300_000))
	backup, _, err := r.journal.Backup(background)
	r.must(err)
	data, err := io.ReadAll(backup)
	r.must(errors.Join(err, backup.Close(), os.WriteFile(filepath.Join(dir, journal.FileName), data, 0o600)))

	restored := newRigIn(t, dir, demo.Agent{})
	restored.wantFile(id, file, noise(300_000))
	restored.must(restored.Delete(background, id))
	restored.wantStoredFiles(0)
}

// The fixtures were written by the first release of each version. They must load for ever, so never write them anew.
func TestExportsOfEveryVersionImport(t *testing.T) {
	r := newRig(t, demo.Agent{})
	var id uuid.UUID
	for _, name := range []string{"export-v1.jsonl", "export-v2.jsonl"} {
		export, err := os.ReadFile("../reader/testdata/" + name)
		r.must(err)
		id, err = r.Import(background, bytes.NewReader(export))
		r.must(err)
	}
	if state := r.state(id); state.Owner != "alice" || state.Name != "chat-1" || state.Title != "Héllo" || state.LastRewind() == 0 {
		t.Errorf("state = %+v", state)
	}
	r.wantInstructions(id, "Answer in French.")
	r.wantFile(id, r.events(id, event.FileAdded)[0].FileID, []byte("héllo, file\n"))
}
