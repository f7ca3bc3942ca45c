package chat

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"reflect"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	// maxOmissions bounds each list of turns. A turn that drops off one is refused, and so found, again.
	maxOmissions = 1000
	// lessonTurns is how long lessons last. They are guesses, and servers change, so they are put to the test again.
	lessonTurns = 20
)

// memo is what a session has learnt about its model server. It is stored.
type memo struct {
	Setup   uint32    `json:"setup,omitzero"`   // the checksum of the options under which it was learnt
	Rewound uint64    `json:"rewound,omitzero"` // the session's, when its lessons were learnt
	Omit    omissions `json:"omit,omitzero"`
	Lessons lessons   `json:"lessons,omitzero"`

	// ReasoningKey is the server's name for reasoning in steps that were stored without [llm.Kept].
	ReasoningKey string `json:"reasoning_key,omitzero"`
}

// omissions are single turns that a server will not take. The lists hold turn indexes.
type omissions struct {
	Images  []int `json:"images,omitzero"`  // turns whose images become notes
	Results []int `json:"results,omitzero"` // turns whose tool results become notes
	Turns   []int `json:"turns,omitzero"`   // turns that are left out
}

// lessons are what made a server take a request that it had refused. Where one leaves out the
// oldest of something, it names where to start and not how much to send, so that the requests
// which follow share a prefix that the server can cache.
type lessons struct {
	LastTurn int `json:"last_turn,omitzero"` // in which they hold

	FirstTurn  int       `json:"first_turn,omitzero"`
	FirstImage place     `json:"first_image,omitzero"`
	FirstKept  place     `json:"first_kept,omitzero"`
	Mends      llm.Mends `json:"mends,omitzero"`
	BadTools   []string  `json:"bad_tools,omitzero"`
	MaxTools   int       `json:"max_tools,omitzero"`
}

// place is an image or an answer: the nth of its turn, from 0.
type place struct {
	Turn int `json:"turn"`
	Nth  int `json:"nth,omitzero"`
}

func (p place) before(other place) bool {
	return cmp.Or(cmp.Compare(p.Turn, other.Turn), cmp.Compare(p.Nth, other.Nth)) < 0
}

// plan says how to build a request. Its methods return changed copies.
type plan struct {
	memo
	tokens int // that the messages may take, if fewer than the window allows; for this turn only
}

func (p plan) mended(mends ...llm.Mend) plan {
	p.Lessons.Mends = p.Lessons.Mends.With(mends...)
	return p
}

func (p plan) without(more omissions) plan {
	join := func(a, b []int) []int {
		all := slices.Concat(a, b)
		return all[max(0, len(all)-maxOmissions):]
	}
	p.Omit = omissions{Images: join(p.Omit.Images, more.Images), Results: join(p.Omit.Results, more.Results), Turns: join(p.Omit.Turns, more.Turns)}
	return p
}

func (p plan) withoutTool(name string) plan {
	p.Lessons.BadTools = slices.Concat(p.Lessons.BadTools, []string{name})
	return p
}

// setup is a checksum of the options and settings that decide what a server refuses.
func (a *Agent) setup(settings event.Settings) uint32 {
	o := a.opts
	encoded, _ := json.Marshal([]any{ // New and the registry have checked them.
		o.API, o.URL, o.Model, o.ContextTokens, o.Temperature, o.MaxTokens, o.ReasoningEffort, o.Extra, settings.Instructions, settings.Tools,
	})
	return crc32.ChecksumIEEE(encoded)
}

// readMemo returns what still holds of the session's memo. Omissions outlast a rewind, which uses no index
// again. Lessons do not: where they say to start may lie beyond all that is left of the conversation.
func (a *Agent) readMemo(turn agent.Turn, session turns.Session) (m memo, err error) {
	data, err := turn.Memo()
	_ = json.Unmarshal(data, &m) // There may be none, or one by another kind of agent that had this name.
	setup := a.setup(session.Settings)
	if m.Setup != 0 && m.Setup != setup {
		m = memo{ReasoningKey: m.ReasoningKey}
	}
	if m.Lessons.LastTurn < turn.Index() || m.Rewound != session.Rewound {
		m.Lessons = lessons{LastTurn: turn.Index() + lessonTurns}
	}
	m.Setup, m.Rewound = setup, session.Rewound
	return m, err
}

// remember stores m, if it is news.
func (r *run) remember(m memo) error {
	if reflect.DeepEqual(m, r.memo) {
		return nil
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	r.memo = m
	return r.turn.SetMemo(data)
}
