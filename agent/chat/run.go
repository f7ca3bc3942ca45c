package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

const maxCallIDBytes = 256

// run is one turn's work.
type run struct {
	*Agent   // with the session's settings
	turn     turns.Turn
	settings event.Settings
	tools    *toolbox
	memo     memo // as it is stored

	noticed map[string]bool // what the user has been told in this turn
}

func (a *Agent) newRun(turn agent.Turn) (*run, error) {
	session, err := turns.Of(turn).Session()
	if err != nil {
		return nil, err
	}
	r := &run{Agent: a.withSettings(session.Settings), turn: turns.Of(turn), settings: session.Settings, noticed: map[string]bool{}}
	if r.memo, err = r.readMemo(turn, session); err != nil {
		return nil, err
	}
	r.tools = a.newToolbox(turn.SessionID(), session.Settings.Tools)
	return r, nil
}

func (r *run) loop(ctx context.Context) error {
	if err := r.tools.load(ctx); err != nil {
		return err
	}
	log := r.opts.Log.With().Stringer("session_id", r.turn.SessionID()).Logger()
	if chosen := r.settings.Model; chosen != "" && chosen != r.opts.Model {
		log.Warn().Str("model", chosen).Msg("the session's model is no longer one of the agent's, so the default answers")
	}
	turns.MeterOf(r.turn).UseModel(r.opts.Model)
	q := r.newAsker(r.turn, r.tools.offered, plan{memo: r.memo}, log)
	for {
		got := q.ask(ctx)
		if got.wasTaken() {
			got.err = cmp.Or(got.err, r.tellOmissions(got, q.plan), r.remember(q.plan.memo))
		}
		switch {
		case got.err != nil:
			return explain(got.err)
		case len(got.Calls) == 0 && !got.HasText && got.steps == 0:
			return errEmptyAnswer
		case len(got.Calls) == 0 && !got.HasText:
			return nil
		}
		if err := keep(r.turn, got.Kept); err != nil || len(got.Calls) == 0 {
			return err
		}
		if err := r.addCalls(got.Calls); err != nil {
			return err
		}
		if err := r.finishStep(ctx, false); err != nil {
			return err
		}
	}
}

// addCalls puts the model's calls in the step. Those with bad arguments are finished
// before any gate opens, so that a resumed turn cannot take them for sound.
func (r *run) addCalls(calls []llm.Call) error {
	ids := map[string]bool{}
	for _, c := range calls {
		if c.ID == "" || len(c.ID) > maxCallIDBytes || ids[c.ID] {
			c.ID = rand.Text()[:9] // the one form that every server takes
		}
		ids[c.ID] = true
		input, sound := objectOf(c.Arguments)
		switch err := r.turn.Call(agent.ToolCall{ID: c.ID, Name: plainName(c.Name), Input: input}); {
		case errors.Is(err, agent.ErrInputTooLarge):
			r.turn.Finish(c.ID, failed("The tool was not run: its arguments are too large."))
		case errors.Is(err, agent.ErrTooManyCalls):
			return errTooManyCalls
		case err != nil:
			return err
		case !sound:
			r.turn.Finish(c.ID, failed("The tool was not run: its arguments were not a JSON object."))
		}
	}
	return nil
}

// objectOf returns arguments if they are a JSON object, and otherwise {}. None at all are sound too.
func objectOf(arguments []byte) (input json.RawMessage, sound bool) {
	text := strings.TrimSpace(string(arguments))
	if strings.HasPrefix(text, "{") && json.Valid(arguments) {
		return arguments, true
	}
	return json.RawMessage("{}"), text == "" || text == "null"
}

// finishStep gives each call of the open step its result, and stores the step.
// In a parked step, the first call that has yet to run is the one with the gate.
func (r *run) finishStep(ctx context.Context, parked bool) error {
	for _, call := range r.turn.Calls() {
		if call.Finished {
			continue
		}
		result := agent.OutcomeUnknown
		if !call.Started {
			var err error
			if result, err = r.perform(ctx, call.ToolCall, parked); err != nil {
				return err
			}
			parked = false
		}
		r.turn.Finish(call.ID, result)
	}
	return r.turn.EndStep()
}

// perform takes a call through its gate and runs it. A gate that it already has
// is waited for first, whatever a restart has changed about the tools.
func (r *run) perform(ctx context.Context, call agent.ToolCall, gated bool) (agent.Result, error) {
	if r.tools.isClients(call.Name) {
		result, err := r.turn.CallClient(ctx, call.ID)
		result.Text = capped(result.Text, r.opts.MaxResultBytes)
		return result, err
	}
	if call.Name == askUser.Name && (gated || !r.opts.NoAskUser) {
		return r.askUser(ctx, call)
	}
	if gated {
		if denial, allowed, err := r.permit(ctx, call, false); !allowed {
			return denial, err
		}
	}
	if err := r.tools.load(ctx); err != nil {
		return agent.Result{}, err
	}
	tool, ok := r.tools.byName[call.Name]
	if !ok {
		return failed("There is no such tool."), nil
	}
	if !gated {
		if denial, allowed, err := r.permit(ctx, call, tool.policy == Allow); !allowed {
			return denial, err
		}
	}
	conn, _, err := tool.server.connect(ctx)
	if err != nil {
		return failed("The tool was not run: its server is down."), ctx.Err()
	}
	meta, err := r.identity()
	if err != nil {
		return agent.Result{}, err
	}
	if err := r.turn.Start(call.ID); err != nil {
		return agent.Result{}, err
	}
	result := conn.Call(ctx, tool.name, call.Input, meta, r.opts.ToolTimeout)
	result.Text = capped(result.Text, r.opts.MaxResultBytes)
	return result, nil
}

func (r *run) permit(ctx context.Context, call agent.ToolCall, trusted bool) (denial agent.Result, allowed bool, err error) {
	allowed, reason, err := r.turn.Decide(ctx, call.ID, turns.Asking{Trusted: trusted})
	return turns.Denied(reason), allowed, err
}

// identity is a call's _meta. It is read for each call, as the metadata may change while a gate is open.
func (r *run) identity() (map[string]any, error) {
	session, err := r.turn.Session()
	if session.Metadata == nil {
		session.Metadata = map[string]string{}
	}
	return map[string]any{
		"turnlog/session_id": r.turn.SessionID().String(), "turnlog/owner": session.Owner, "turnlog/metadata": session.Metadata,
	}, err
}

var askUser = toolSpec{
	Name:        "ask_user",
	Description: "Ask the user a question and wait for the answer. With choices, the answer is one of them.",
	Schema: map[string]any{"type": "object", "required": []any{"question"}, "properties": map[string]any{
		"question": map[string]any{"type": "string"},
		"choices":  map[string]any{"type": "array", "items": map[string]any{"type": "string"}},
	}},
}

func (r *run) askUser(ctx context.Context, call agent.ToolCall) (agent.Result, error) {
	var input struct {
		Question string
		Choices  []string
	}
	if json.Unmarshal(call.Input, &input) != nil || strings.TrimSpace(input.Question) == "" {
		return failed("ask_user needs a question, and its choices must be a list of strings."), nil
	}
	answer, err := r.turn.Ask(ctx, call.ID, input.Question, input.Choices)
	if errors.Is(err, agent.ErrNoAnswer) || errors.Is(err, agent.ErrInputTooLarge) {
		return failed(err.Error()), nil
	}
	return agent.Result{Text: answer}, err
}

func failed(text string) agent.Result { return agent.Result{Text: text, IsError: true} }

// capped cuts text at limit bytes, between code points, and says so.
func capped(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + fmt.Sprintf("\n[cut: the whole result has %d bytes]", len(text))
}
