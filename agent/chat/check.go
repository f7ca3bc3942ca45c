package chat

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/rs/zerolog"

	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/checkup"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const (
	checkAttempts    = 2
	checkAnswerRunes = 40 // that a finding quotes
)

// Check asks each model for a word and starts each tool server. It is for "turnlog doctor".
func (a *Agent) Check(ctx context.Context) []checkup.Finding {
	var model []checkup.Finding
	var asking sync.WaitGroup
	asking.Go(func() { // One after another, as a local server may have room for only one.
		for _, name := range a.models {
			model = append(model, a.withSettings(event.Settings{Model: name}).checkModel(ctx)...)
		}
	})
	servers := a.checkToolServers(ctx)
	asking.Wait()
	return append(model, servers...)
}

// checkModel asks as a turn would, with a tool on offer if the agent has any.
func (a *Agent) checkModel(ctx context.Context) []checkup.Finding {
	var tools []toolSpec
	if !a.opts.NoAskUser || len(a.opts.ToolServers) > 0 {
		tools = []toolSpec{askUser}
	}
	turn := &checkTurn{}
	q := a.newAsker(turn, tools, plan{}, zerolog.Nop())
	q.attempts = checkAttempts
	got := q.ask(ctx)

	findings := slices.Concat([]checkup.Finding{a.judgeAnswer(got, turn.text.String())}, q.warnings())
	for i := range findings {
		findings[i].Part = "model " + a.opts.Model
	}
	return findings
}

func (a *Agent) judgeAnswer(got attempt, text string) checkup.Finding {
	switch e, d := findCause(got.err); {
	case e != nil:
		finding := checkup.Finding{Outcome: checkup.Broken, Detail: d.cause, Words: e.Message(), Next: d.next}
		if e.Cause != nil {
			finding.Detail += ": " + e.Cause.Error()
		}
		if d.next == seeDoctor {
			finding.Next = "Change the setting that the server's words point at."
		}
		if e.Kind == llm.OutputLimit {
			finding.Outcome, finding.Words, finding.Next = checkup.Warning, "", "Raise max_tokens: one word was asked for, and reasoning counts too."
		}
		return finding
	case got.err != nil:
		return checkup.Finding{
			Outcome: checkup.Broken, Detail: "The model did not finish its answer: " + got.err.Error(),
			Next: "A local server may still be loading the model. Try again.",
		}
	case len(got.Calls) > 0:
		return checkup.Finding{Detail: fmt.Sprintf("answered with a tool call over the %s API", a.opts.API)}
	case !got.HasText:
		return checkup.Finding{Outcome: checkup.Broken, Detail: errEmptyAnswer.Message, Next: "Check the setting api, and the server's chat template."}
	}
	return checkup.Finding{Detail: fmt.Sprintf("answered %.*q over the %s API", checkAnswerRunes, strings.TrimSpace(text), a.opts.API)}
}

// overrides are the mends that go against what the operator may expect.
var overrides = map[llm.Mend]diagnosis{
	llm.NoTemperature: {"The server refuses temperature, so requests go without it", "Remove the setting."},
	llm.NoEffort:      {"The server refuses this reasoning_effort, so requests go without it", "Change the setting or remove it."},
	llm.EffortNone:    {"The server takes tools only with reasoning turned off", `Set api = "responses" to have both.`},
	llm.NoStream:      {"The server does not stream this request, so each answer comes at once", "A newer build of the server may."},
	llm.NoCaching:     {"The server refuses cache_control, so prompts are not marked for caching", "Nothing, unless it should cache them."},
}

// warnings are about what the asker has learnt.
func (q *asker) warnings() (findings []checkup.Finding) {
	add := func(outcome checkup.Outcome, d diagnosis) {
		findings = append(findings, checkup.Finding{Outcome: outcome, Detail: d.cause, Next: d.next})
	}
	for _, mend := range q.plan.Lessons.Mends {
		if d, ok := overrides[mend]; ok {
			add(checkup.Warning, d)
		}
	}
	if len(q.plan.Lessons.BadTools) > 0 && len(q.opts.ToolServers) > 0 {
		add(checkup.Broken, noTools)
	} else if len(q.plan.Lessons.BadTools) > 0 {
		add(checkup.Warning, diagnosis{noTools.cause + ", so it goes without ask_user", noTools.next})
	}
	if window := int(q.serverWindow().Load()); window > 0 && window < q.opts.ContextTokens {
		add(checkup.Warning, diagnosis{
			fmt.Sprintf("Ollama gives the model a window of %d tokens, not the %d of context_tokens, so less history is sent", window, q.opts.ContextTokens),
			fmt.Sprintf("Start Ollama with OLLAMA_CONTEXT_LENGTH=%d, or set context_tokens = %d.", q.opts.ContextTokens, window),
		})
	}
	return findings
}

// checkTurn is a conversation of one question.
type checkTurn struct{ text strings.Builder }

func (t *checkTurn) Text(chunk string) { t.text.WriteString(chunk) }
func (*checkTurn) Thinking(string)     {}
func (*checkTurn) Usage(event.Usage)   {}
func (*checkTurn) Index() int          { return 1 }

func (*checkTurn) Past() iter.Seq2[[]turns.Message, error] {
	question := event.Message{Role: event.RoleUser, Blocks: []event.Block{event.Text("Answer with the one word OK.")}}
	return func(yield func([]turns.Message, error) bool) {
		yield([]turns.Message{{Message: question, Turn: 1}}, nil)
	}
}
