package acp_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/acp"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func TestUpdatesBecomeSteps(t *testing.T) {
	turn := newSession(t, acp.Options{}).run(
		"think hm", "say Looking.",
		`call {"toolCallId":"a","kind":"read","title":"Read","rawInput":{}}`,
		`call {"toolCallId":"b","name":"grep","title":"Search","rawInput":{"for":"x"}}`,
		`update {"toolCallId":"a","status":"in_progress","rawInput":{"path":"go.mod"},"title":null}`,
		`update {"toolCallId":"a","status":"completed","rawInput":null,"content":[{"type":"content","content":{"type":"text","text":"module m"}}]}`,
		`update {"toolCallId":"b","status":"failed","rawOutput":"no match"}`,
		`update {"toolCallId":"b","status":"completed"}`,
		`call {"toolCallId":"a","kind":"edit","status":"completed","content":[{"type":"diff","path":"f","newText":"y"}]}`,
		"say Done.",
	)
	equal(t, turn.steps(), []string{
		`thinking: hm | Looking. | read{"path":"go.mod"} | grep{"for":"x"} | result: module m | error: no match`,
		`edit{"changes":[{"path":"f","oldText":"","newText":"y"}]} | result: changed f`,
		"Done.",
	})
	equal(t, turn.last().Usage, event.Usage{InputTokens: 11, OutputTokens: 7, ReasoningTokens: 3})
}

func TestCodexOutputIsPutTogether(t *testing.T) {
	turn := newSession(t, acp.Options{}).run(
		`call {"toolCallId":"a","name":"sh","content":[{"type":"terminal","terminalId":"a"}]}`,
		`update {"toolCallId":"a","_meta":{"terminal_output_delta":{"data":"一 "}}}`,
		`update {"toolCallId":"a","status":"completed","rawOutput":{"exit_code":0},"_meta":{"terminal_output_delta":{"data":"二"}}}`,
		`call {"toolCallId":"b","name":"mcp","status":"completed","rawOutput":{"result":{"content":[{"type":"text","text":"posted"}]}}}`,
	)
	equal(t, turn.steps(), []string{"sh{} | result: 一 二", "mcp{} | result: posted"})
}

func TestBurstArrivesWhole(t *testing.T) {
	const updates = 20_000
	var want strings.Builder
	for i := range updates {
		want.WriteString(strconv.Itoa(i) + " ")
	}
	turn := newSession(t, acp.Options{}).run(fmt.Sprint("burst ", updates), "reply-and-exit")
	equal(t, turn.text(), want.String())
}

func TestNoiseIsSkipped(t *testing.T) {
	turn := newSession(t, acp.Options{}).run(
		"say a", "print Loaded cached credentials.", "print", "print [1]", "print null", `print {"id":99,"result":{}}`,
		`print {"method":"_vendor/ping"}`, `print {"method":"session/update","params":7}`,
		`print {"method":"session/update","params":{"sessionId":"other","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"!"}}}}`,
		`update {"toolCallId":7}`, `update {"toolCallId":"unseen","status":"completed"}`, "complain loudly",
		"request fs/write_text_file", "say-answers",
	)
	equal(t, turn.steps(), []string{"a-32601"})
}

func TestALogLineWithAnIDIsNoResponse(t *testing.T) {
	turn := newSession(t, acp.Options{}).run(`print {"id":3,"level":"info"}`, `print {"id":2,"level":"info"}`, "burst 2000", "say end")
	contains(t, turn.text(), "1999 end")
	equal(t, turn.last().Usage.InputTokens, 11)
}

func TestCallsWithoutAnEndAreClosed(t *testing.T) {
	turn := newSession(t, acp.Options{}).run(
		`call {"toolCallId":"a","name":"planned"}`,
		`call {"toolCallId":"b","name":"running","status":"in_progress"}`,
	)
	contains(t, turn.steps()[0], "error: "+agent.NotRun.Text)
	contains(t, turn.steps()[0], "error: The agent reported no result")
}

func TestUnendedCallsDoNotBlockLaterOnes(t *testing.T) {
	s := newSession(t, acp.Options{})
	var script []string
	for i := range agent.MaxOpenCalls + 10 {
		script = append(script, fmt.Sprintf(`call {"toolCallId":"%d","name":"lost"}`, i))
	}
	s.send(append(script, `ask {"toolCallId":"last"}`, "say-answers")...)
	gate, _ := s.gate()
	s.answer(gate, event.ActionApprove)
	turn := s.end(event.TurnDone)
	equal(t, turn.text(), "yes")
	equal(t, strings.Count(strings.Join(turn.steps(), ""), "lost{}"), len(script))
}

func TestStopReasons(t *testing.T) {
	s := newSession(t, acp.Options{})
	contains(t, s.fails("stop-reason max_tokens"), "limit on tokens")
	contains(t, s.fails("stop-reason max_turn_requests"), "limit on model requests")
	contains(t, s.fails("stop-reason refusal"), "refused")
	s.run("stop-reason cancelled")
}

func TestInputBlocks(t *testing.T) {
	s := newSession(t, acp.Options{})
	audio := event.Block{Type: event.AudioBlock, MediaType: "audio/wav", Data: []byte("wav")}
	s.sendBlocks(event.Text("say-prompt"), audio)
	contains(t, s.end(event.TurnFailed).last().Err.Message, "audio block")

	for _, block := range []event.Block{audio, {Type: event.ImageBlock, Source: event.ImageSource{URL: "file:///x.png"}}} {
		_, err := s.registry.Submit(t.Context(), s.id, []event.Block{block}, registry.Origin{})
		if !errors.As(err, &registry.BlockError{}) {
			t.Fatalf("%s: got %v, want a refusal", block.Type, err)
		}
	}

	s.sendBlocks(event.Text("say-prompt"),
		event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: []byte("png")}},
		event.Block{Type: event.DocumentBlock, Name: "a b.txt", Text: "notes"},
		event.Block{Type: event.DocumentBlock, Name: "c.pdf", MediaType: "application/pdf", Data: []byte("pdf")},
	)
	prompt := s.end(event.TurnDone).text()
	for _, want := range []string{`"data":"cG5n"`, `"image/png"`, `"text":"notes"`, `"attachment:a%20b.txt"`, `"blob":"cGRm"`} {
		contains(t, prompt, want)
	}
}

func TestTheChildSeesNoSecrets(t *testing.T) {
	t.Setenv("TURNLOG_TOKEN", "owner-token")
	t.Setenv("SOME_MODEL_KEY", "model-key")
	t.Setenv("AGENTS_OWN_KEY", "own-key")
	env := newRig(t, acp.Options{Env: []string{"EXTRA=1"}, Secrets: []string{"model-key"}}).newSession().run("say-env").text()
	for _, want := range []string{"AGENTS_OWN_KEY=own-key", "EXTRA=1", "OPENCODE_SERVER_PASSWORD="} {
		equal(t, strings.Contains(env, want), true)
	}
	equal(t, strings.Contains(env, "owner-token") || strings.Contains(env, "model-key"), false)
}

func TestTheProgramsWordsStayOutOfTheLog(t *testing.T) {
	s := newSession(t, acp.Options{})
	message := s.fails("say private words", "print private words", "complain private words", "fail 400")
	contains(t, message, "error 400")
	s.restart()
	log, err := os.ReadFile(s.logFile)
	must(t, err)
	contains(t, string(log), "error 400")
	equal(t, strings.Contains(string(log)+message, "private"), false)
}

func TestNewNamesWhatIsMissing(t *testing.T) {
	for want, opts := range map[string]acp.Options{
		"the command is empty":                            {},
		`cannot run "no-such-agent"`:                      {Command: []string{"no-such-agent"}},
		`no preset "cursor": choose one of claude, codex`: {Preset: "cursor"},
		`no folder "/no/such"`:                            {Command: []string{"sh"}, Dir: "/no/such"},
		`MCP server "files"`:                              {Command: []string{"sh"}, ToolServers: []agent.ToolServer{{Name: "files", Command: []string{"no-such-server"}}}},
	} {
		_, err := acp.New(opts)
		contains(t, fmt.Sprint(err), want)
	}
}
