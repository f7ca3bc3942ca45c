package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
)

// inputWait is how long a request waits for its call's arguments, which opencode may send just after it.
// Clients are told a call's input once, when it is gated or started.
const inputWait = 500 * time.Millisecond

// folderWait is how long a command of opencode's waits for the arguments that name its folder. No rule allows it without them.
const folderWait = 2 * time.Second

var (
	denied   = agent.Result{Text: "permission denied", IsError: true}
	tooLarge = agent.Result{Text: "permission denied: the call's input is too large to show for approval", IsError: true}
)

func deniedFor(reason string) agent.Result {
	result := denied
	if reason != "" {
		result.Text += ": " + reason
	}
	return result
}

type permissionRequest struct {
	ToolCall toolReport
	Meta     json.RawMessage `json:"_meta"`
	Options  []struct {
		OptionID sdk.PermissionOptionId
		Kind     sdk.PermissionOptionKind
	}
}

// choose answers with the first of kinds that is on offer: ids and order differ between programs.
func (req permissionRequest) choose(kinds ...sdk.PermissionOptionKind) sdk.RequestPermissionOutcome {
	for _, kind := range kinds {
		for _, option := range req.Options {
			if option.Kind == kind {
				return sdk.NewRequestPermissionOutcomeSelected(option.OptionID)
			}
		}
	}
	return sdk.NewRequestPermissionOutcomeCancelled()
}

func (req permissionRequest) offers(kind sdk.PermissionOptionKind) bool {
	return req.choose(kind).Selected != nil
}

// permit puts a request to a person. It allows once whenever the program offers that:
// the journal remembers "always", and the program would remember it more widely.
func (r *recorder) permit(ctx context.Context, req permissionRequest) sdk.RequestPermissionOutcome {
	call := r.beginAsking(req.ToolCall)
	if call == nil {
		return req.choose()
	}
	defer r.endAsking(call)
	// One at a time for a call, so that each gate has the name and the words of its own request.
	call.deciding.Lock()
	defer call.deciding.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(call.ctx, cancel)()

	refusal := denied
	allowed, reason, err := r.decide(ctx, call, req)
	if errors.Is(err, agent.ErrInputTooLarge) {
		refusal, err = tooLarge, nil
	}
	outcome := req.choose()
	r.do(func() {
		switch {
		case err != nil:
		case !allowed:
			if reason != "" {
				refusal = deniedFor(reason)
				r.denials.add(shortened(titled(call.name, call.Title)), reason)
			}
			r.finish(call, refusal)
			outcome = req.choose(sdk.PermissionOptionKindRejectOnce, sdk.PermissionOptionKindRejectAlways)
		case call.ctx.Err() == nil && r.allow(call) == nil:
			outcome = req.choose(sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways)
		}
	})
	return outcome
}

// beginAsking returns the call that a request is about, which it may be the first to mention.
func (r *recorder) beginAsking(request toolReport) (call *toolCall) {
	r.do(func() {
		if call = r.find(request.ID); call != nil && call.finished { // asked again after a denial
			r.remove(call, denied)
			call = nil
		}
		if call == nil {
			call = r.add(request)
		}
		if call != nil {
			call.gated = true
			call.asks++
			r.asking.Add(1)
		}
	})
	return call
}

func (r *recorder) endAsking(call *toolCall) {
	r.do(func() { call.asks-- })
	r.asking.Done()
}

// decide shows the call as the request describes it, and has the rules or a person decide about it.
func (r *recorder) decide(ctx context.Context, call *toolCall, req permissionRequest) (allowed bool, reason string, err error) {
	request := &req.ToolCall
	r.do(func() { request.Title = cmp.Or(request.Title, call.Title) })
	name, trusted := r.namer.permission(call.first, req)
	if request.RawInput != nil && isBlank(request.RawInput) {
		await(ctx, call.hasInput, inputWait)
	} else if r.namer.program == opencode && call.first.announced && call.first.Kind == sdk.ToolKindExecute {
		await(ctx, call.inProgress, folderWait)
	}
	asked := turns.Asking{Trusted: trusted}
	err = agent.ErrTurnOver
	r.do(func() {
		shown := *request
		if r.namer.program == opencode {
			shown.RawInput = withWorkdir(shown.RawInput, call.arguments)
		}
		if shown.Status, shown.Content, call.name = "", request.diffs(), name; !trusted { // Its text is no result.
			call.take(shown)
			call.askedPaths = call.paths()
		} else if isBlank(call.RawInput) {
			call.take(toolReport{RawInput: request.RawInput})
		}
		asked.Call = r.namer.describe(call, req)
		asked.Call.Moved = r.usesKeptShell(call) && r.shellMoved.Load()
		proposal := r.propose(call, r.digest(call, req, asked.Call))
		if err = r.put(call); trusted && errors.Is(err, agent.ErrInputTooLarge) {
			err = nil
		} else if errors.Is(err, agent.ErrInputTooLarge) {
			r.coder.DenyTooLarge(call.key)
		}
		r.coder.Propose(call.key, proposal)
	})
	if err != nil {
		return false, "", err
	}
	return turns.Of(r.turn).Decide(ctx, call.key, asked)
}

// withWorkdir adds the folder that opencode names in a call's arguments and leaves out of its request, so that the gate shows it.
func withWorkdir(input, arguments json.RawMessage) json.RawMessage {
	var shown, all map[string]json.RawMessage
	if json.Unmarshal(input, &shown) != nil || json.Unmarshal(arguments, &all) != nil || len(shown) == 0 || all["workdir"] == nil {
		return input
	}
	shown["workdir"] = all["workdir"]
	whole, _ := event.Marshal(shown) // They were read from JSON.
	return whole
}

func await(ctx context.Context, done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}
