package aguiremote

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// Each snapshot that is taken up costs a reading of the turn. So of a remote that streams by snapshots,
// ever more are skipped, one more for each snapshotSpacing so far. The last before any other message never is.
const (
	snapshotSpacing = 32
	maxSnapshots    = 500 // that are taken up in one run
)

var errTooManySnapshots = &agent.Failure{Message: fmt.Sprintf("The remote agent sent over %d snapshots between the messages of one run.", maxSnapshots)}

// besideMessages are the events that a pending snapshot need not come before.
var besideMessages = []agui.Type{agui.MessagesSnapshot, agui.StateSnapshot, agui.StateDelta, agui.StepStarted, agui.StepFinished, agui.Custom}

type snapshots struct {
	pending              []*agui.Message // the latest one's of this turn, until it is taken up
	sent, skipped, taken int
}

func (r *reader) takeSnapshot(messages []*agui.Message) error {
	s := &r.snapshots
	s.pending = append([]*agui.Message{}, r.ofThisTurn(messages)...)
	if s.sent++; s.skipped < s.sent/snapshotSpacing {
		s.skipped++
		return nil
	}
	return r.reconcile()
}

// reconcile takes up the pending snapshot. The journal is not rewritten: what the snapshot
// adds to this turn is written as if it had been streamed, and a note says what else the remote wants back.
func (r *reader) reconcile() error {
	s := &r.snapshots
	messages := s.pending
	if messages == nil {
		return nil
	}
	if s.pending, s.skipped, s.taken = nil, 0, s.taken+1; s.taken > maxSnapshots {
		return errTooManySnapshots
	}
	turn, err := r.soFar()
	if err != nil {
		return err
	}
	var shown agui.Thread
	shown.AddAnswer(turn)
	if events := r.additions(&shown, messages); len(events) > 0 {
		for _, e := range events {
			if e.Check() != nil { // It is only kept for the remote.
				continue
			}
			if err := r.take(&e); err != nil {
				return err
			}
		}
		if turn, err = r.soFar(); err != nil {
			return err
		}
	}
	if note, differs := revision(agui.AnswerOf(turn), messages); differs {
		return r.store(note)
	}
	return nil
}

func (r *reader) soFar() (*piece.Turn, error) {
	for turn, err := range r.turn.Replay() {
		return turn, err
	}
	return &piece.Turn{}, nil
}

// ofThisTurn returns the messages after the turn's input or, if the remote has given that another id, after the last of the user's.
func (r *reader) ofThisTurn(snapshot []*agui.Message) []*agui.Message {
	input := slices.IndexFunc(snapshot, func(m *agui.Message) bool { return m.ID == r.inputID })
	for i := len(snapshot) - 1; input < 0 && i >= 0; i-- {
		if snapshot[i].Role == agui.RoleUser {
			input = i
		}
	}
	return slices.DeleteFunc(snapshot[input+1:], func(m *agui.Message) bool { return r.earlier[m.ID] })
}

// additions returns the events that would have streamed what messages have beyond those shown.
func (r *reader) additions(shown *agui.Thread, messages []*agui.Message) (events []agui.Event) {
	unclaimed := unclaimedText(shown, messages)
	for _, m := range messages {
		known := cmp.Or(shown.Find(m.ID), &agui.Message{})
		switch m.Role {
		case agui.RoleAssistant, agui.RoleReasoning:
			text, extends := strings.CutPrefix(agui.TextOf(m.Content), agui.TextOf(known.Content))
			if before, after, found := strings.Cut(unclaimed[m.Role], strings.TrimSpace(text)); known.Content == nil && found {
				unclaimed[m.Role] = before + after // It was streamed under another id.
			} else if extends && text != "" {
				events = append(events, writing(m, text)...)
			}
			if m.Encrypted != "" && m.Encrypted != known.Encrypted {
				events = append(events, agui.Event{Type: agui.EncryptedValue, Subtype: agui.OfMessage, EntityID: m.ID, Encrypted: m.Encrypted})
			}
			for _, c := range m.Calls {
				if r.calls.byID[c.ID] == nil {
					events = append(events,
						agui.Event{Type: agui.CallStart, CallID: c.ID, CallName: c.Function.Name, Parent: m.ID, Subagent: m.Subagent, Metadata: c.Metadata},
						agui.Event{Type: agui.CallArgs, CallID: c.ID, Text: jsonscan.Unquote(c.Function.Arguments)},
						agui.Event{Type: agui.CallEnd, CallID: c.ID})
				}
			}
		case agui.RoleTool:
			if c := r.calls.byID[m.CallID]; known.ID == "" && (c == nil || !c.finished) {
				events = append(events, agui.Event{Type: agui.CallResult, MessageID: m.ID, CallID: m.CallID, Content: m.Content, Subagent: m.Subagent, Metadata: m.Metadata})
			}
		case agui.RoleActivity:
			if !sameJSON(m.Content, known.Content) {
				events = append(events, agui.Event{Type: agui.ActivitySnapshot, MessageID: m.ID, ActivityType: m.ActivityType, Content: m.Content, Metadata: m.Metadata})
			}
		}
	}
	return events
}

// unclaimedText joins, by role, the text that was shown and that no message of the same id has.
func unclaimedText(shown *agui.Thread, messages []*agui.Message) map[string]string {
	var snapshot agui.Thread
	snapshot.Reset(messages)
	texts := map[string][]string{}
	for _, m := range shown.Messages {
		claimed := agui.TextOf(cmp.Or(snapshot.Find(m.ID), &agui.Message{}).Content)
		if rest, ok := strings.CutPrefix(agui.TextOf(m.Content), claimed); ok {
			texts[m.Role] = append(texts[m.Role], rest)
		}
	}
	return map[string]string{
		agui.RoleAssistant: strings.Join(texts[agui.RoleAssistant], ""), agui.RoleReasoning: strings.Join(texts[agui.RoleReasoning], ""),
	}
}

func writing(m *agui.Message, text string) []agui.Event {
	start, content, end := agui.TextStart, agui.TextContent, agui.TextEnd
	if m.Role == agui.RoleReasoning {
		start, content, end = agui.ReasoningStart, agui.ReasoningContent, agui.ReasoningEnd
	}
	return []agui.Event{
		{Type: start, MessageID: m.ID, Role: m.Role, Name: m.Name, Subagent: m.Subagent, Metadata: m.Metadata},
		{Type: content, MessageID: m.ID, Text: text}, {Type: end, MessageID: m.ID},
	}
}

// revision returns the note that makes an answer the snapshot. As in a client, the answer's
// reasoning stays if the snapshot has none. It then comes before the message that it came before.
func revision(answer *agui.Thread, snapshot []*agui.Message) (note agui.Note, differs bool) {
	reasoning := map[string][]string{} // by the id of the next message of another role
	if !slices.ContainsFunc(snapshot, func(m *agui.Message) bool { return m.Role == agui.RoleReasoning }) {
		var run []string
		for _, m := range answer.Messages {
			if m.Role == agui.RoleReasoning {
				run = append(run, m.ID)
			} else if m.Role != agui.RoleActivity {
				reasoning[m.ID], run = run, nil
			}
		}
		reasoning[""] = run
	}
	note.Type = agui.MessagesSnapshot
	for _, m := range snapshot {
		if note.IDs = append(append(note.IDs, reasoning[m.ID]...), m.ID); !bytes.Equal(spelling(m), spelling(answer.Find(m.ID))) {
			note.Messages = append(note.Messages, m)
		}
	}
	note.IDs = append(note.IDs, reasoning[""]...)
	return note, len(note.Messages) > 0 || !slices.EqualFunc(note.IDs, answer.Messages, func(id string, m *agui.Message) bool { return id == m.ID })
}

// spelling is a message's JSON, with its text escaped in one way.
func spelling(m *agui.Message) []byte {
	if m != nil && bytes.HasPrefix(m.Content, []byte(`"`)) {
		m = new(*m)
		m.Content = agui.Quote(jsonscan.Unquote(m.Content))
	}
	encoded, _ := event.Marshal(m)
	return encoded
}
