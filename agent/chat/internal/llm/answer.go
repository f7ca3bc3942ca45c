package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxHeldBytes = 16 << 20 // of calls and kept fields; text is passed on and not held
	maxParts     = 4096
)

// Answer is what the model said, apart from the text that went to the [Output].
type Answer struct {
	Calls   []Call // only of a whole answer; their ids, names and arguments are as they came
	Kept    *Kept  // nil unless a whole answer has something to hand back
	Usage   event.Usage
	Cost    float64 // in US dollars, if the server tells it
	Shown   bool    // something went to the output
	HasText bool    // more than white space

	out      Output
	from     string
	isOllama bool

	parts        []*part
	fields       merger // of the message as a whole
	reasoningKey string
	held         int

	progress    bool // the latest message brought something new
	ended, done bool // the answer has ended; so has the stream
	reason      string
}

// part is a block of an answer, as far as it has come.
type part struct {
	keptPart
	index     *int // the server's number for it
	id, name  string
	arguments arguments
}

// add takes one message of the stream. What is the same in every API, it deals with itself.
func (a *Answer) add(data []byte, read func([]byte) error) error {
	switch {
	case string(data) == endOfStream:
		a.ended, a.done = true, true
		return nil
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) && bytes.Contains(data, []byte(`"error"`)):
		return streamRefusal(data)
	}
	err := read(data)
	if _, explained := errors.AsType[*Error](err); err != nil && !explained {
		return &Error{Kind: Unreadable, Words: excerpt(data)}
	}
	if a.held > maxHeldBytes || len(a.parts) > maxParts {
		return &Error{Kind: TooLarge}
	}
	return err
}

func (a *Answer) newPart(kind partKind, index *int) *part {
	p := &part{keptPart: keptPart{Kind: kind}, index: index}
	a.parts = append(a.parts, p)
	return p
}

// partAt returns the latest part with an index, or nil.
func (a *Answer) partAt(index int) *part {
	for _, p := range slices.Backward(a.parts) {
		if p.index != nil && *p.index == index {
			return p
		}
	}
	return nil
}

func (a *Answer) text(chunk string) {
	if chunk != "" {
		a.Shown, a.progress, a.HasText = true, true, a.HasText || strings.TrimSpace(chunk) != ""
		a.out.Text(chunk)
	}
}

func (a *Answer) thinking(chunk string) {
	if chunk != "" {
		a.Shown, a.progress = true, true
		a.out.Thinking(chunk)
	}
}

// identify gives a call its id and its name. The first of each counts.
func (a *Answer) identify(call *part, id, name string) {
	a.progress = a.progress || call.name == "" && name != ""
	a.held -= len(call.id) + len(call.name)
	call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
	a.held += len(call.id) + len(call.name)
}

func (a *Answer) addArguments(p *part, piece []byte) {
	before := p.arguments.size()
	p.arguments.add(piece)
	a.held += p.arguments.size() - before
	a.progress = a.progress || len(piece) > 0
}

// keep adds to the fields that go back with a part.
func (a *Answer) keep(p *part, more fields) {
	for key, value := range more {
		if p.Fields == nil {
			p.Fields = fields{}
		}
		a.held += len(key) + len(value)
		p.Fields[key] = value
	}
}

func (a *Answer) end(reason string) {
	a.progress = a.progress || !a.ended
	a.ended, a.reason = true, cmp.Or(reason, a.reason)
}

// Servers have their own reasons for a bad end. Any other is a good one.
var (
	lengthReasons = regexp.MustCompile(`(?i)length|max_\w*tokens|context_window`)
	errorReasons  = regexp.MustCompile(`(?i)error|abort|cancel|fail|insufficient|malformed|timeout|incomplete|pause`)
	filterReasons = regexp.MustCompile(`(?i)filter|refusal|safety|recitation|prohibited|blocklist|sensitive`)
)

// close completes an answer that has ended, or says why it is not whole.
func (a *Answer) close() error {
	switch {
	case lengthReasons.MatchString(a.reason) && !a.Shown && len(a.parts) == 0 && a.Usage.OutputTokens <= 1:
		return &Error{Kind: WindowFull, Words: a.reason}
	case lengthReasons.MatchString(a.reason):
		return &Error{Kind: OutputLimit, Words: a.reason}
	case errorReasons.MatchString(a.reason):
		return &Error{Kind: Cut, Status: http.StatusServiceUnavailable, Words: a.reason}
	case filterReasons.MatchString(a.reason):
		return &Error{Kind: Filtered, Words: a.reason}
	}
	kept := &Kept{From: a.from, ReasoningKey: a.reasoningKey, Fields: a.fields.result()}
	a.dropRetold()
	for _, p := range a.parts {
		if p.Kind == callPart {
			a.Calls = append(a.Calls, Call{ID: p.id, Name: p.name, Arguments: p.arguments.result()})
		}
		if p.Kind == opaquePart && p.Fields == nil {
			continue // It was begun and never finished.
		}
		if len(a.Calls) > agent.MaxOpenCalls {
			a.Calls = nil
			return &Error{Kind: TooManyCalls}
		}
		kept.Parts = append(kept.Parts, p.keptPart)
	}
	if kept.ReasoningKey != "" || kept.IsOpaque() {
		a.Kept = kept
	}
	return nil
}

// tokenCounts is usage as OpenAI's two APIs report it: the input includes what was cached.
type tokenCounts struct {
	input, cacheRead, cacheWrite, output, reasoning int
}

func (t tokenCounts) usage() event.Usage {
	input := max(t.input, 0)
	read := min(max(t.cacheRead, 0), input)
	written := min(max(t.cacheWrite, 0), input-read)
	return event.Usage{
		InputTokens: input - read - written, CacheReadTokens: read, CacheCreationTokens: written,
		OutputTokens: max(t.output, 0), ReasoningTokens: max(t.reasoning, 0),
	}
}

// tokenDetails is the breakdown of a count, in all three APIs.
type tokenDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
	Thinking   int `json:"thinking_tokens"`
}

// textOrJSON is the text of a JSON string, or any other value as it came.
func textOrJSON(value json.RawMessage) []byte {
	var text string
	if isNull(value) || json.Unmarshal(value, &text) == nil {
		return []byte(text)
	}
	return value
}
