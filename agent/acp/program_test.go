package acp_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// programFlag makes the test binary act as a scripted ACP program.
const programFlag = "-scripted-acp-program"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == programFlag {
		runProgram()
		syscall.Exit(0)
	}
	goleak.VerifyTestMain(m)
}

type object = map[string]any

// behaviour is how the program starts. It is read from its working folder at each start.
type behaviour struct {
	Name         string            // what it calls itself
	Version      int               // of the protocol; 1 if zero
	Capabilities object            // resume, load, images and HTTP tools if nil
	Replay       int               // updates sent on load
	Mode         string            // that it opens a session in; it has no modes if empty
	ModeOption   bool              // its modes are a config option
	Models       string            // how it offers models: "option", "field" or not at all
	Stuck        bool              // it agrees to change its mode, and then stays in it
	OnAnswers    string            // a script for a prompt that tells the answers to an earlier process's gates
	Instead      map[string]string // by method, a script to run in place of an answer
}

const behaviourFile = "behaviour.json"

type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result struct {
		Outcome struct{ Outcome, OptionID string }
	}
	Error struct{ Code int }
}

// program speaks raw JSON lines, so that it can also say what no SDK would.
type program struct {
	behaviour
	session   string
	opened    message // the request that opened the session
	cancelled chan struct{}
	answers   chan message

	writing sync.Mutex
	mode    atomic.Value // a string
	model   atomic.Value // likewise
}

func runProgram() {
	p := &program{cancelled: make(chan struct{}, 1), answers: make(chan message, 1000)}
	data, _ := os.ReadFile(behaviourFile)
	_ = json.Unmarshal(data, &p.behaviour)
	requests := make(chan message, 1)
	go func() {
		for req := range requests {
			p.serve(req)
		}
	}()
	p.model.Store("small")
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		var m message
		switch _ = json.Unmarshal(lines.Bytes(), &m); m.Method {
		case "":
			p.answers <- m
		case "session/cancel":
			p.cancelled <- struct{}{}
		case "session/set_mode", "session/set_config_option": // also during a prompt
			go p.serve(m)
		default:
			requests <- m
		}
	}
	time.Sleep(time.Minute) // Like codex-acp, it needs a signal.
}

func (p *program) write(line string) {
	p.writing.Lock()
	defer p.writing.Unlock()
	fmt.Println(line)
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func (p *program) send(m object) {
	m["jsonrpc"] = "2.0"
	p.write(encode(m))
}

func (p *program) update(update any) {
	p.send(object{"method": "session/update", "params": object{"sessionId": p.session, "update": update}})
}

func (p *program) chunk(kind, text string) {
	p.update(object{"sessionUpdate": kind, "content": object{"type": "text", "text": text}})
}

func (p *program) say(text string) { p.chunk("agent_message_chunk", text) }

func (p *program) serve(req message) {
	var params struct {
		SessionID, ConfigID, ModeID, ModelID, Value string
		Prompt                                      []struct{ Text string }
	}
	_ = json.Unmarshal(req.Params, &params)
	reply := object{"id": req.ID, "result": object{}}
	defer func() {
		if reply["id"] != nil { // A script may have replied.
			p.send(reply)
		}
	}()
	if script, ok := p.Instead[req.Method]; ok {
		p.run(script, req, reply)
		return
	}
	switch req.Method {
	case "initialize":
		reply["result"] = p.hello()
	case "session/new":
		p.session, p.opened = "session-"+strconv.Itoa(os.Getpid()), req
		reply["result"] = p.enter(p.Mode)
	case "session/set_model":
		p.setModel(params.ModelID, reply)
	case "session/set_mode", "session/set_config_option":
		if params.ConfigID == "brain" {
			p.setModel(params.Value, reply)
			break
		}
		p.setMode(req.Method, params.ModeID+params.Value, reply)
	case "session/resume", "session/load":
		p.session, p.opened = params.SessionID, req
		if kept, err := os.ReadFile(p.session + ".model"); err == nil {
			p.model.Store(string(kept))
		}
		reply["result"] = p.enter(p.Mode)
		for i := 0; i < p.Replay && req.Method == "session/load"; i++ {
			p.say("replayed ")
		}
	case "session/prompt":
		reply["result"] = object{"stopReason": "end_turn", "usage": object{"inputTokens": 11, "outputTokens": 7, "thoughtTokens": 3, "totalTokens": 21}}
		script := "say-prompt" // for a prompt that is all the server's own
		if i := slices.IndexFunc(params.Prompt, func(b struct{ Text string }) bool { return !strings.HasPrefix(b.Text, "<") }); i >= 0 {
			script = params.Prompt[i].Text
		} else if strings.Contains(string(req.Params), "answered_calls") {
			script = cmp.Or(p.OnAnswers, script)
		}
		p.run(script, req, reply)
	}
}

func (p *program) hello() object {
	if p.Capabilities == nil {
		p.Capabilities = object{
			"loadSession": true, "sessionCapabilities": object{"resume": object{}},
			"promptCapabilities": object{"image": true, "embeddedContext": true}, "mcpCapabilities": object{"http": true},
		}
	}
	return object{"protocolVersion": cmp.Or(p.Version, 1), "agentCapabilities": p.Capabilities, "agentInfo": object{"name": p.Name, "version": "1"}}
}

// run obeys a script, which has one command on each line.
func (p *program) run(script string, req message, reply object) {
	asked := 0
	for line := range strings.Lines(script) {
		command, arg, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.Atoi(arg)
		switch command {
		case "say":
			p.say(arg)
		case "think":
			p.chunk("agent_thought_chunk", arg)
		case "burst":
			for i := range n {
				p.say(strconv.Itoa(i) + " ")
			}
		case "print":
			p.write(arg)
		case "print-bytes":
			p.write(strings.Repeat("x", n))
		case "stderr":
			fmt.Fprintln(os.Stderr, arg)
		case "switch":
			p.announce(arg)
		case "switch-silently":
			p.enter(arg)
		case "say-mode":
			p.say(fmt.Sprint(p.mode.Load()))
		case "await-mode":
			for p.mode.Load() != arg {
				time.Sleep(5 * time.Millisecond)
			}
		case "state":
			p.send(object{"method": "_claude/sdkMessage", "params": object{"sessionId": p.session, "message": object{"subtype": "session_state_changed", "state": arg}}})
		case "complain":
			fmt.Fprint(os.Stderr, strings.Repeat(arg, 100_000))
		case "call", "update":
			kind := map[string]string{"call": "tool_call", "update": "tool_call_update"}[command]
			p.update(json.RawMessage(`{"sessionUpdate":"` + kind + `",` + arg[1:]))
		case "plan":
			p.update(object{"sessionUpdate": "plan", "entries": json.RawMessage(arg)})
		case "usage":
			p.update(json.RawMessage(`{"sessionUpdate":"usage_update","size":200000,` + arg[1:]))
		case "ask", "ask-big":
			asked++
			p.ask(asked, arg, command == "ask-big")
		case "request":
			asked++
			p.send(object{"id": asked, "method": arg, "params": object{}})
		case "say-answers":
			p.sayAnswers(asked)
			asked = 0
		default:
			p.act(command, arg, req, reply)
		}
	}
}

// act obeys the commands that are about the process and the reply.
func (p *program) act(command, arg string, req message, reply object) {
	n, _ := strconv.Atoi(arg)
	switch command {
	case "say-opened":
		p.say(p.opened.Method + " " + p.session)
	case "say-opened-with":
		p.say(string(p.opened.Params))
	case "say-prompt":
		p.say(string(req.Params))
	case "say-model":
		p.say(fmt.Sprint(p.model.Load()))
	case "echo-prompt":
		p.update(json.RawMessage(`{"sessionUpdate":"user_message_chunk","content":` + string(req.Params) + "}"))
		p.say(strconv.Itoa(len(req.Params) >> 20))
	case "say-env":
		p.say(strings.Join(os.Environ(), "\n"))
	case "start-tool":
		tool := exec.Command("sleep", "300")
		tool.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		_ = tool.Start()
		_ = os.WriteFile(arg, []byte(strconv.Itoa(tool.Process.Pid)), 0o600)
	case "mark":
		_ = os.WriteFile(arg, []byte(strconv.Itoa(os.Getpid())), 0o600)
	case "await":
		for _, err := os.Stat(arg); err != nil; _, err = os.Stat(arg) {
			time.Sleep(5 * time.Millisecond)
		}
	case "await-cancel":
		<-p.cancelled
		reply["result"] = object{"stopReason": "cancelled"}
	case "stop-reason":
		reply["result"] = object{"stopReason": arg}
	case "fail":
		delete(reply, "result")
		reply["error"] = object{"code": n, "message": "private words"}
	case "fail-if-marked":
		if _, err := os.Stat("pid"); err == nil {
			p.act("fail", "-32603", req, reply)
		}
	case "fail-with":
		delete(reply, "result")
		reply["error"] = object{"code": -32603, "message": "Internal error", "data": object{"message": arg}}
	case "ignore-sigterm":
		signal.Ignore(syscall.SIGTERM)
	case "hang":
		time.Sleep(5 * time.Minute)
	case "sleep-ms":
		time.Sleep(time.Duration(n) * time.Millisecond)
	case "reply":
		p.send(reply)
		delete(reply, "id")
	case "reply-and-exit":
		p.send(reply)
		syscall.Exit(0)
	case "exit":
		syscall.Exit(n)
	default:
		panic("unknown command " + command)
	}
}

func (p *program) ask(id int, toolCall string, big bool) {
	var call object
	_ = json.Unmarshal([]byte(toolCall), &call)
	if big {
		call["rawInput"] = object{"content": strings.Repeat("x", 300<<10)}
	}
	options := []object{{"optionId": "always", "kind": "allow_always"}, {"optionId": "no", "kind": "reject_once"}}
	if call["onlyAlways"] == nil {
		options = append(options, object{"optionId": "yes", "kind": "allow_once"})
	}
	p.send(object{"id": id, "method": "session/request_permission", "params": object{
		"sessionId": p.session, "toolCall": call, "_meta": call["requestMeta"], "options": options,
	}})
}

// sayAnswers waits for n answers and says them in the order of their requests.
func (p *program) sayAnswers(n int) {
	answers := make([]string, n)
	for slices.Contains(answers, "") {
		m := <-p.answers
		id, _ := strconv.Atoi(string(m.ID))
		answers[id-1] = cmp.Or(m.Result.Outcome.OptionID, m.Result.Outcome.Outcome, strconv.Itoa(m.Error.Code))
	}
	p.say(strings.Join(answers, " "))
}
