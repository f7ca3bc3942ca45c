package aguiapi

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/agui"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
)

// maxSnapshotBytes keeps a snapshot under the 10 MiB at which the stock client gives up on an event.
const maxSnapshotBytes = 8 << 20

// snapshot is the conversation so far.
type snapshot struct {
	agui.Thread
	files   agui.Files
	earlier iter.Seq2[*piece.Turn, error] // until they are loaded
}

func newSnapshot(reply *stock.Reply) *snapshot {
	return &snapshot{earlier: reply.Earlier, files: func(b event.Block) agui.Source { return agui.Source{Type: "url", Value: reply.URL(b)} }}
}

// load adds the earlier turns, once. It is not called before the turn starts, since the last of them may run until then.
func (s *snapshot) load() error {
	earlier := s.earlier
	if s.earlier = nil; earlier == nil {
		return nil
	}
	for turn, err := range earlier {
		if err != nil {
			return err
		}
		s.AddInput(&turn.Input, s.files)
		s.AddAnswer(turn)
	}
	return nil
}

// addPostponed adds the messages that have no turn yet, which a client would otherwise drop.
func (s *snapshot) addPostponed(inputs iter.Seq2[*event.Message, error]) error {
	if inputs == nil {
		return nil
	}
	for input, err := range inputs {
		if err != nil {
			return err
		}
		s.AddInput(input, s.files)
	}
	return nil
}

// trim keeps the newest messages that fit, from a user's message on if one is among them.
func (s *snapshot) trim() {
	room := maxSnapshotBytes
	for i, m := range slices.Backward(s.Messages) {
		encoded, _ := event.Marshal(m)
		if room -= len(encoded) + len(","); room < 0 {
			rest := s.Messages[i+1:]
			s.Reset(rest[max(0, slices.IndexFunc(rest, func(m *agui.Message) bool { return m.Role == agui.RoleUser })):])
			return
		}
	}
}

// ownsActivities has a client drop the activities that a snapshot lacks.
var ownsActivities = agui.Object{"@ag-ui/client": []byte(`{"authoritativeActivityTypes":null}`)}

// tell gives the snapshot to a client that holds some messages already.
func (s *snapshot) tell(held []uint64, send func(*agui.Event)) {
	s.trim()
	if !s.continues(held) {
		// A client does not reorder, so it must drop its messages first. It keeps its reasoning unless a snapshot has some.
		none := []*agui.Message{}
		if slices.ContainsFunc(s.Messages, func(m *agui.Message) bool { return m.Role == agui.RoleReasoning }) {
			none = append(none, &agui.Message{ID: "turnlog-reordering", Role: agui.RoleReasoning, Content: agui.Quote("")})
		}
		send(&agui.Event{Type: agui.MessagesSnapshot, Messages: none, Metadata: ownsActivities})
	}
	send(&agui.Event{Type: agui.MessagesSnapshot, Messages: append([]*agui.Message{}, s.Messages...)})
	if s.HasState() {
		send(&agui.Event{Type: agui.StateSnapshot, Snapshot: s.State()})
	}
}

// continues reports whether the messages that a client has of the snapshot are surely its first, in order.
func (s *snapshot) continues(held []uint64) bool {
	places := make(map[uint64]int, len(s.Messages))
	for i, m := range s.Messages {
		places[maphash.Bytes(idSeed, agui.Quote(m.ID))] = i
	}
	isPosted := func(m *agui.Message) bool { return m.Role != agui.RoleActivity }
	next := 0
	for _, id := range held {
		if place, stays := places[id]; stays && isPosted(s.Messages[place]) {
			if place < next || slices.ContainsFunc(s.Messages[next:place], isPosted) {
				return false
			}
			next = place + 1
		}
	}
	// A client posts no activities. It may have one before which a result has since been put.
	hasResult := false
	for _, m := range s.Messages[next:] {
		if !isPosted(m) && hasResult {
			return false
		} else if isPosted(m) && m.Role != agui.RoleTool {
			break
		}
		hasResult = hasResult || m.Role == agui.RoleTool
	}
	return true
}
