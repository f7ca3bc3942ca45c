// Package chat is an agent over a language model, with tools from MCP servers.
//
// It guarantees that:
//   - each request is built from the journal alone, and every tool call in it has exactly one result;
//   - a step's tool calls run one at a time, in order, and none runs twice, also across a restart;
//   - what a provider wants back with an answer is stored with it, and goes to no other API or model;
//   - requests take bounded memory, each and together, whatever the images in their history;
//   - what a model server refuses in one turn does not fail the later ones;
//   - a session's settings and tools, and what it learns from refusals, reach no other session;
//   - neither the key nor a model server's words reach an event or the log, but for the log's error codes.
//
// A tool server that is a command runs under a second copy of the embedding executable,
// on the terms that package acp states.
package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/agent/internal/endpoint"
)

// Options configure an [Agent]. URL and Model are required.
type Options struct {
	// URL is the API's base, such as http://127.0.0.1:11434/v1. It may have a query.
	URL   string
	Model string
	// Models are others on the same server, which a session may choose. The other options hold for them too.
	Models []string
	// API is what the server speaks, [ChatCompletions] by default.
	API API
	// Key, if set, is sent as a bearer token, or to [Anthropic] as x-api-key.
	Key string
	// Headers go with each request to the model.
	Headers      map[string]string
	SystemPrompt string

	// Temperature is left to the server if nil.
	Temperature *float64
	// MaxTokens bounds an answer. [Anthropic] needs a bound, and by default gets a quarter of the window, up to 32,000.
	MaxTokens int
	// ReasoningEffort is a word that the model knows, such as "low", "high" or "none".
	ReasoningEffort string
	// Extra holds any other fields of a request. They are laid over the agent's own, and a nil removes one.
	Extra map[string]any

	// ContextTokens is the model's window, 32768 by default. A quarter is left
	// for the answer, or MaxTokens if that is more, up to a half.
	ContextTokens int
	// MaxRequestBytes is where a request's oldest images and turns are left out, 8 MiB by default.
	MaxRequestBytes int
	// MaxSteps is how often one turn may ask the model, 50 by default.
	MaxSteps int
	// StallTimeout is how long the model may send nothing, 5 minutes by default.
	StallTimeout time.Duration

	// ToolServers start when first needed, and serve all sessions. The model knows a tool as SERVER__TOOL.
	ToolServers []agent.ToolServer
	// Lender adds tool servers for one session, a turn at a time.
	Lender agent.ToolLender
	// Policies are by server, then by tool; the tool "*" stands for the rest. A tool
	// without one is [Ask], or [Allow] if its server is trusted.
	Policies map[string]map[string]Policy
	// Dir and Env (NAME=value) are for tool servers that are commands.
	Dir string
	Env []string
	// Secrets are values that those commands do not inherit, like Key and any TURNLOG_* variable.
	Secrets []string
	// ToolTimeout ends a tool call, after 2 minutes by default.
	ToolTimeout time.Duration
	// MaxResultBytes cuts a tool's result, at 32 KiB by default and [agent.MaxResultBytes] at most.
	MaxResultBytes int
	// NoAskUser withholds the built-in ask_user tool.
	NoAskUser bool

	Log zerolog.Logger
}

// API is a way to talk to a model server.
type API string

// The APIs.
const (
	ChatCompletions API = "chat"      // OpenAI's older API, which most servers speak
	Responses       API = "responses" // OpenAI's newer one
	Anthropic       API = "anthropic" // Anthropic's Messages
)

// Policy says whether a tool may run.
type Policy string

// The policies. A denied tool is not offered to the model.
const (
	Ask   Policy = "ask"
	Allow Policy = "allow"
	Deny  Policy = "deny"
)

// Agent is the chat agent. It keeps nothing about a session between turns.
type Agent struct {
	opts      Options
	transport *http.Transport
	servers   []*server
	model     *llm.Client
	models    []string // that a session may choose; the first is the default

	memory        *semaphore.Weighted      // the bytes that requests hold until they are sent
	serverWindows map[string]*atomic.Int64 // by model, its window if the server has told it

	backoff      time.Duration // before the first retry
	probeTimeout time.Duration // for a server in doubt to show that it lives
}

// New returns an agent. It connects to nothing until a turn runs.
func New(opts Options) (*Agent, error) {
	opts.API = cmp.Or(opts.API, ChatCompletions)
	opts.ContextTokens = cmp.Or(opts.ContextTokens, 32768)
	opts.MaxRequestBytes = cmp.Or(opts.MaxRequestBytes, 8<<20)
	opts.MaxSteps = cmp.Or(opts.MaxSteps, 50)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, 5*time.Minute)
	opts.ToolTimeout = cmp.Or(opts.ToolTimeout, 2*time.Minute)
	opts.MaxResultBytes = cmp.Or(opts.MaxResultBytes, 32<<10)
	if opts.API == Anthropic {
		opts.MaxTokens = cmp.Or(opts.MaxTokens, min(opts.ContextTokens/4, 32_000))
	}

	a := &Agent{opts: opts, backoff: 500 * time.Millisecond, probeTimeout: 30 * time.Second, transport: endpoint.Transport()}
	a.transport.MaxIdleConnsPerHost, a.transport.IdleConnTimeout = 32, time.Minute
	a.memory = semaphore.NewWeighted(maxHeldBytes)
	a.serverWindows = map[string]*atomic.Int64{}
	for _, model := range slices.Concat([]string{opts.Model}, opts.Models) {
		if model == "" {
			return nil, errors.New("the model needs a name")
		}
		if a.serverWindows[model] == nil {
			a.models, a.serverWindows[model] = append(a.models, model), new(atomic.Int64)
		}
	}
	var err error
	a.model, err = llm.New(llm.Options{
		API: string(opts.API), URL: opts.URL, Model: opts.Model, Key: opts.Key, Headers: opts.Headers,
		Temperature: opts.Temperature, MaxTokens: opts.MaxTokens, Effort: opts.ReasoningEffort, Extra: opts.Extra,
		Transport: a.transport,
	})
	if err != nil {
		return nil, err
	}
	a.servers = a.newServers(opts.ToolServers)
	for _, s := range a.servers {
		if s.URL == "" {
			if err := s.spec().Check(); err != nil {
				return nil, fmt.Errorf("tool server %q: %w", s.Name, err)
			}
		}
	}
	return a, nil
}

func (a *Agent) serverWindow() *atomic.Int64 { return a.serverWindows[a.opts.Model] }

// Run asks the model and runs its tool calls, until it answers without one.
func (a *Agent) Run(ctx context.Context, turn agent.Turn) error {
	r, err := a.newRun(turn)
	if err != nil {
		return err
	}
	defer r.tools.close()
	return r.loop(ctx)
}

// Resume goes on with a turn that was parked on a gate.
func (a *Agent) Resume(ctx context.Context, turn agent.Turn) error {
	r, err := a.newRun(turn)
	if err != nil {
		return err
	}
	defer r.tools.close()
	if err := r.finishStep(ctx, true); err != nil {
		return err
	}
	return r.loop(ctx)
}

// Close stops the tool servers. Call it after the last turn has ended.
func (a *Agent) Close() error {
	closeServers(a.servers)
	a.transport.CloseIdleConnections()
	return nil
}
