package aisdk

import (
	"cmp"
	"iter"
	"slices"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/internal/piece"
)

// Stream tells one turn to one client. What has happened by the time the client joins is told in
// one go, as far as the client lacks it, and the rest as it comes.
type Stream struct {
	// Had is the client's copy of the message's parts, if it will append to that.
	Had []Object
	// Stale says that the request answered nothing. If it brings nothing new either,
	// the client is kept from sending it again by itself, which it would do for ever.
	Stale bool
	// Earlier yields the turns before this one. They are read only if it goes on with their message.
	Earlier iter.Seq2[*piece.Turn, error]

	teller          teller
	started, joined bool
	forgotten       int // how many parts have lost their text

	deltaOf    *part  // the part that the last delta went to
	deltaStart []byte // its frames, up to their text
}

// Append appends the frames that stand for p.
func (s *Stream) Append(buf []byte, p *piece.Piece) ([]byte, error) {
	t, wasLive := &s.teller, s.started && s.joined
	switch p.Kind {
	case piece.Text, piece.Thinking:
		if wasLive {
			return s.appendDelta(buf, p), nil
		}
	case piece.Start:
		s.started = true
		if err := s.readEarlier(p.Turn); err != nil {
			return buf, err
		}
	case piece.Joined:
		s.joined = true
	}
	t.add(p)
	chunks := t.take()
	switch {
	case !s.started || !s.joined:
		chunks = nil
	case !wasLive:
		chunks = slices.Concat([]Object{New("start").WithText("messageId", t.ID).With("messageMetadata", t.metadata)}, t.retell(s.Had))
		s.Stale, s.Had = s.Stale && len(t.seen()) <= len(s.Had), nil
	default:
		s.Stale = s.Stale && len(chunks) == 0
	}
	if buf = appendFrames(buf, chunks); wasLive && p.Kind == piece.StepDone {
		s.forgetText()
	}
	if p.Kind == piece.Paused || p.Kind == piece.End {
		buf = append(appendFrames(buf, s.ending(p.End)), "data: "+Done+"\n\n"...)
	}
	return buf, nil
}

// forgetText frees what no chunk will repeat, since a turn can have many steps.
func (s *Stream) forgetText() {
	for _, p := range s.teller.parts[s.forgotten:max(s.forgotten, s.teller.step)] {
		p.text = nil
	}
	s.forgotten = s.teller.step
}

func appendFrames(buf []byte, chunks []Object) []byte {
	for _, chunk := range chunks {
		buf = chunk.AppendFrame(buf)
	}
	return buf
}

// appendDelta is the path of every token.
func (s *Stream) appendDelta(buf []byte, p *piece.Piece) []byte {
	into := s.teller.textPart(lane(p.Kind))
	if !s.teller.verbatim { // A pause may have to tell the step again.
		into.text = append(into.text, p.Text...)
	}
	if into != s.deltaOf {
		buf = appendFrames(buf, s.teller.take())
		frame := New(into.kind+"-delta").WithText("id", into.id).With("delta", []byte{}).AppendFrame(s.deltaStart[:0])
		s.deltaOf, s.deltaStart = into, frame[:len(frame)-len("}\n\n")]
	}
	return append(jsonscan.AppendString(append(buf, s.deltaStart...), p.Text), "}\n\n"...)
}

func (s *Stream) readEarlier(turn *piece.Turn) error {
	id := MessageID(turn)
	if id == turn.ID.String() || s.Earlier == nil {
		return nil
	}
	for earlier, err := range s.Earlier {
		if err != nil {
			return err
		}
		if MessageID(earlier) == id {
			s.teller.read(earlier)
		}
	}
	return nil
}

// finishReasons are those that the client accepts.
var finishReasons = []string{"stop", "length", "content-filter", "tool-calls", "error", "interrupted", "other"}

// ending takes nil for a turn that waits at its gates.
func (s *Stream) ending(end *piece.Ending) (chunks []Object) {
	t := &s.teller
	if t.step > 0 {
		chunks = append(chunks, New("finish-step"))
	}
	reason := cmp.Or(t.finishReason, "stop")
	switch {
	case end != nil && end.Error != "":
		chunks, reason = append(chunks, New("error").WithText("errorText", end.Error)), "error"
	case end != nil && end.Stopped, s.Stale && !t.stepWaits():
		reason = "interrupted"
	case end == nil:
		reason = "tool-calls"
	case !slices.Contains(finishReasons, reason):
		reason = "other"
	}
	return append(chunks, New("finish").WithText("finishReason", reason))
}

// stepWaits reports whether a call of the last step waits for the client.
func (m *Message) stepWaits() bool {
	return slices.ContainsFunc(m.parts[m.step:], func(p *part) bool { return p.kind == toolKind && p.waits() })
}
