package search

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

func TestWhatIsSearched(t *testing.T) {
	r := newRig(t)
	id := r.start(registry.NewSession{Agent: "demo", Changes: registry.Changes{
		Title: new("Walrus notes"), Settings: map[string]json.RawMessage{"instructions": json.RawMessage(`"confidential"`)},
	}}, "/tool")
	r.say(id, "waiting input")
	r.finds("walrus", "[Walrus] notes")
	r.finds("staging", "deploy [staging]")
	r.finds("waiting", "[waiting] input")
	atGate := r.find(Query{Text: "staging"}).Hits[0]
	if gate := r.rest(id).Gates[0]; atGate.JournalSeq != gate.Seq || atGate.Title != "Walrus notes" || atGate.In != "message" {
		t.Errorf("the call at the gate %d is the hit %+v", gate.Seq, atGate)
	}

	r.must(r.live.Answer(t.Context(), id, r.rest(id).Gates[0].ID, event.GateResponse{Action: event.ActionApprove}, registry.Origin{}))
	r.rest(id)
	if hits := r.find(Query{Text: "staging"}).Hits; len(hits) != 1 || hits[0].JournalSeq <= atGate.JournalSeq {
		t.Errorf("the call that has run is the hits %+v", hits)
	}
	r.finds("waiting", "[waiting] input", "[waiting] input") // the turn's input, and the demo's answer
	r.finds("confidential")
	r.finds("target")
	r.eventually("the words to be filed", func() bool { return r.hasFiled("waiting") })
	if r.index.Close(); r.hasFiled("confidential") {
		t.Error("the instructions are in the index")
	}
}

func TestTheTextOfAnEvent(t *testing.T) {
	step := `{"messages":[{"blocks":[{"Thinking":"hidden","type":"thinking"},{"Text":"a\nb","type":"text"},
		{"ID":"c1","Input":{"cmd":["ls",{"n":42,"all":true}]},"Name":"run","type":"tool_use"}]},{"blocks":[{"Text":"result"}]}]}`
	input := `{"message":{"blocks":[{"Source":{"Data":"AAAA"},"type":"image"},{"Data":"AAAA","Name":"a.txt","Text":"inside","type":"document"}]}}`
	if got := textOf(event.StepDone, []byte(step)); got != "a\nb\nls\n42\nrun" {
		t.Errorf("a step has %q", got)
	}
	if got := textOf(event.TurnStarted, []byte(input)); got != "a.txt\ninside" {
		t.Errorf("input has %q", got)
	}
	long := `{"message":{"blocks":[{"Text":"` + strings.Repeat("猫", maxTextBytes) + `"}]}}`
	if got := len(textOf(event.TurnStarted, []byte(long))); got > maxTextBytes || got < maxTextBytes-8 {
		t.Errorf("a long text gives %d bytes", got)
	}
}

func TestTheBestComeFirst(t *testing.T) {
	r := newRig(t)
	r.rename(r.session(), "about otters and an otter")
	r.session("otter otter otter")
	r.session("one otter")
	r.session("two otter")
	r.session("otter " + strings.Repeat("x ", 50))
	r.finds("otter", "about otters and an [otter]", "[otter] [otter] [otter]", "two [otter]", "one [otter]", "[otter]"+strings.Repeat(" x", 50))

	r.session("a seal")
	r.session(numbered("seal %d", 5)...)
	r.finds("seal", "[seal] 4", "[seal] 3", "[seal] 2", "a [seal]", "[seal] 1", "[seal] 0")
}

// flood gives another owner more good hits than are ranked at once.
func (r *rig) flood(text string) {
	data, err := event.Marshal(event.Event{Type: event.StepDone, Messages: []event.Message{{Blocks: []event.Block{event.Text(text)}}}})
	r.must(err)
	steps := slices.Repeat([]journal.Record{{Tag: event.StepDone.Tag(), Data: data}}, rankedAtOnce+10)
	_, err = r.journal.Append(r.Context(), reader.Stream(r.start(registry.NewSession{Owner: "bob"})), steps...)
	r.must(err)
}

func TestOthersCrowdNobodyOut(t *testing.T) {
	r := newRig(t)
	r.reopen(func() { r.opts.tuning.batchBytes = 100 << 10 })
	hers := r.start(registry.NewSession{Owner: "alice", Name: "n"}, "her own otter")
	r.flood("otter")
	for _, q := range []Query{{Filter: reader.Filter{Owner: "alice"}}, {Filter: reader.Filter{Name: "n"}}, {Session: hers}} {
		if q.Text, q.Limit = "otter", 1; !slices.Equal(shown(r.find(q)), []string{"her own [otter]"}) {
			t.Errorf("%+v finds %q", q, shown(r.find(q)))
		}
	}
}

func TestAnIndexThatIsBehindIsStillRight(t *testing.T) {
	r := newRig(t)
	r.reopen(func() { r.opts.tuning.gather = time.Hour })
	ids := map[string]uuid.UUID{}
	r.reopen(func() {
		for _, owner := range []string{"alice", "bob", "carol"} {
			ids[owner] = r.start(registry.NewSession{Owner: owner}, "otter of "+owner)
		}
	})
	r.find(Query{})

	// Alice's id becomes Dave's, with the same text at the same number.
	var records []journal.Record
	_, err := r.journal.Scan(reader.Stream(ids["alice"]), 0, func(record journal.Record) bool {
		record.Data = bytes.Replace(record.Data, []byte(`"owner":"alice"`), []byte(`"owner":"dave"`), 1)
		records = append(records, record)
		return true
	})
	r.must(err)
	r.must(r.live.Delete(t.Context(), ids["alice"]))
	if got := shown(r.findNow(Query{Text: "alice"})); got != nil {
		t.Errorf("a deleted session is found: %q", got)
	}
	_, err = r.journal.Import(reader.Stream(ids["alice"]), func(yield func(journal.Record, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	})
	r.must(err)
	r.rewind(ids["bob"], "seal")
	r.eventually("the follower to wait", func() (waits bool) {
		r.index.contents.change(func(c *contents) {
			if waits = !c.behindSince.IsZero(); waits {
				c.behindSince = c.behindSince.Add(-freshness)
			}
		})
		return waits
	})
	for owner, want := range map[string]string{"alice": "[] true", "bob": "[] false", "carol": "[[otter] of carol] true"} {
		found := r.findNow(Query{Text: "otter", Filter: reader.Filter{Owner: owner}})
		if got := fmt.Sprint(shown(found), found.Complete); got != want {
			t.Errorf("%s gets %s, want %s", owner, got, want)
		}
	}
	if r.findNow(Query{Text: "otter"}).Complete {
		t.Error("a search of all sessions is complete")
	}
}

// modelSession is what can be found in a session.
type modelSession struct {
	title string
	texts []string
}

func TestSearchAgreesWithAModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { agreeWithModel(newRig(t), rand.New(rand.NewPCG(seed, 0))) })
	}
}

func agreeWithModel(r *rig, random *rand.Rand) {
	model, ids := map[uuid.UUID]modelSession{}, []uuid.UUID{}
	vocabulary := []string{"red", "green", "blue", "grey"}
	for step := range 120 {
		text := fmt.Sprintf("%s %s n%d", vocabulary[random.IntN(4)], vocabulary[random.IntN(4)], step)
		if len(ids) < 3 {
			id := r.start(registry.NewSession{Changes: registry.Changes{Title: new("untitled")}}, text)
			ids, model[id] = append(ids, id), modelSession{"untitled", []string{text}}
			continue
		}
		id := ids[random.IntN(len(ids))]
		s := model[id]
		switch random.IntN(12) {
		case 0:
			r.rename(id, text)
			r.rename(id, "between")
			r.rename(id, text)
			s.title = text
		case 1:
			r.rewind(id, text)
			s.texts = append(slices.Clone(s.texts[:len(s.texts)-1]), text)
		case 2:
			fork, err := r.live.Fork(r.Context(), id, registry.Fork{}, registry.Origin{})
			r.must(err)
			id, ids = fork.SessionID, append(ids, fork.SessionID)
		case 3:
			r.must(r.live.Delete(r.Context(), id))
			ids, s = slices.DeleteFunc(ids, func(other uuid.UUID) bool { return other == id }), modelSession{}
		case 4: // The id comes back with less than it had.
			export := r.export(id)
			r.say(id, text)
			r.must(r.live.Delete(r.Context(), id))
			r.load(export)
		case 5:
			r.reopen(func() { r.opts.tuning.closeTime = time.Duration(random.IntN(2)) * time.Minute })
		default:
			r.say(id, text)
			s.texts = append(slices.Clone(s.texts), text)
		}
		if model[id] = s; step%3 == 0 {
			compareWithModel(r, model, vocabulary[random.IntN(4)]+" "+vocabulary[random.IntN(4)])
			compareWithModel(r, model, vocabulary[random.IntN(4)])
		}
	}
	r.eventually("the files to be merged", func() bool { return len(r.files()) < 2*filesInMerge })
}

func compareWithModel(r *rig, model map[uuid.UUID]modelSession, phrase string) {
	want, got := map[string]int{}, map[string]int{}
	for id, s := range model {
		for _, text := range append([]string{s.title}, s.texts...) {
			if strings.Contains(text, phrase) {
				want[id.String()+text]++
			}
		}
	}
	for _, hit := range r.find(Query{Text: `"` + phrase + `"`}).Hits {
		got[hit.SessionID.String()+hit.Snippet]++
	}
	if !maps.Equal(got, want) {
		r.Fatalf("%q finds\n%v, want\n%v", phrase, got, want)
	}
}
