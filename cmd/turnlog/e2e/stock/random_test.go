//go:build e2e && linux

package stock

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

var seeds = flag.Uint64("seeds", 12, "how many random conversations each client has in each protocol")

// A remote agent sends random streams, with all that its protocol can say. Other clients join at random
// places, and one of them is cut off there. All must end up with what the sender has, and so must the history.
// A client of the same protocol must also get what it gets without Turnlog, and the remote be sent the same.
func TestRandomStreams(t *testing.T) {
	s := newStage(t)
	for _, client := range clients {
		for _, protocol := range []string{aiSDK, agUI} {
			for seed := range *seeds {
				t.Run(fmt.Sprintf("%s/%s/%d", client.name, protocol, seed), func(t *testing.T) {
					t.Parallel()
					remote := startRandom(t, protocol, seed)
					var reference outcome
					if client.protocol == protocol {
						straight := startRandom(t, protocol, seed)
						direct := s.directly(t, client, straight.agent)
						reference = direct.outcome(direct.converses(straight), straight.posted())
						t.Log("it works without Turnlog")
					}
					c := s.hosted(t, client, remote.agent, false)
					end := c.converses(remote)
					if client.protocol == protocol {
						c.equal("with Turnlog, beside without", c.outcome(end, remote.posted()), reference)
					}
				})
			}
		}
	}
}

// converses plays all of the remote's turns.
func (c *cell) converses(remote *randomRemote) (v view) {
	c.t.Helper()
	c.hasTool = true
	sender := c.open()
	c.hasTool = false
	for turn := range randomTurns {
		sender.call("send", fmt.Sprint("message ", turn))
		for v = c.listens(sender, remote); len(v.Approvals) > 0; v = c.listens(sender, remote) {
			for _, approval := range v.Approvals {
				sender.call("decide", approval.ID, !strings.Contains(v.input(approval.Call), "dear"))
			}
		}
	}
	shown := wordPattern.FindAllString(strings.Join(append(v.all("text"), v.all("reasoning")...), ""), -1)
	slices.Sort(shown)
	c.equal("the words that are shown", shown, remote.script.words)
	c.equal("the runs of the client's tool", v.Located, remote.script.located)
	c.equal("the number of requests", len(remote.posted()), len(remote.script.replies))
	return v
}

// listens waits for the sender to rest, while others join wherever the remote pauses.
func (c *cell) listens(sender *tab, remote *randomRemote) view {
	c.t.Helper()
	var stayed, cut []*tab
	for paused := true; paused; {
		sender.until("a pause or rest", func(v view) bool { paused = len(remote.paused) > 0; return paused || !v.Busy })
		if !paused {
			break
		}
		if c.server != nil {
			stayed, cut = append(stayed, c.join()), append(cut, c.join())
			cut[len(cut)-1].wire.cut()
			cut[len(cut)-1].rests()
		}
		close(<-remote.paused)
	}
	v := sender.settles()
	if c.server != nil {
		for _, b := range cut {
			b.call("follow")
		}
		for _, b := range append(stayed, cut...) {
			c.same("a client that joined", b.settles(), v)
		}
		c.historyIs(v)
	}
	return v
}

// randomRemote answers each request with the next reply of its script.
type randomRemote struct {
	agent  agent
	script *script
	paused chan chan struct{} // holds what to close, while a reply waits

	mu     sync.Mutex
	bodies []any
}

func startRandom(t *testing.T, protocol string, seed uint64) *randomRemote {
	r := &randomRemote{script: writeScript(protocol, seed), paused: make(chan chan struct{}, 1)}
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.agent = agent{name: "random", protocol: protocol, url: func(*testing.T, *stage) string { return server.URL + "/" }}
	return r
}

func (r *randomRemote) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var body struct {
		Messages, State, Resume any
		ThreadID, RunID         string
	}
	err := json.NewDecoder(req.Body).Decode(&body)
	r.mu.Lock()
	n := len(r.bodies)
	r.bodies = append(r.bodies, []any{body.Messages, body.State, body.Resume})
	r.mu.Unlock()
	if err != nil || n >= len(r.script.replies) {
		http.Error(w, "the script has no such reply", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range r.script.replies[n] {
		if event == nil {
			goOn := make(chan struct{})
			r.paused <- goOn
			select {
			case <-goOn:
				continue
			case <-req.Context().Done():
				return
			}
		}
		if strings.HasPrefix(event["type"].(string), "RUN_") {
			event["threadId"], event["runId"] = body.ThreadID, body.RunID
		}
		text, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", text)
		_ = http.NewResponseController(w).Flush()
	}
	if r.agent.protocol == aiSDK {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// posted returns the conversation that each request had.
func (r *randomRemote) posted() []any {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

const randomTurns = 2

type object = map[string]any

// script is a random conversation, from the agent's side.
type script struct {
	*rand.Rand
	replies [][]object // nil stands for a pause
	words   []string   // of the text and reasoning, in order; each is unique
	located int        // calls of the client's tool

	reply []object // the one being written
	ids   int
}

// ending is why a reply ends.
type ending int

const (
	forApprovals ending = iota
	forClientTool
	forGood
)

// gatedCall is a call that waits for approval. The user denies it if its note says so.
type gatedCall struct{ id, note string }

// speaker writes a script's events in one protocol.
type speaker interface {
	begin(answered []gatedCall, newTurn bool)
	anything()
	end(why ending, calls []gatedCall)
}

func writeScript(protocol string, seed uint64) *script {
	s := &script{Rand: rand.New(rand.NewPCG(seed, 0))}
	speaker := map[string]speaker{aiSDK: &aiSpeaker{script: s}, agUI: &agSpeaker{script: s}}[protocol]
	for range randomTurns {
		var calls []gatedCall
		for round, last := 0, s.IntN(3); round <= last; round++ {
			speaker.begin(calls, round == 0)
			for range 1 + s.IntN(8) {
				speaker.anything()
			}
			why := ending(s.IntN(2))
			if calls = nil; round == last {
				why = forGood
			}
			switch why {
			case forApprovals:
				for range 1 + s.IntN(3) {
					calls = append(calls, gatedCall{s.id("call"), s.pick("cheap", "cheap", "dear")})
				}
			case forClientTool:
				s.located++
			}
			speaker.end(why, calls)
			if why != forClientTool { // A client that only watches would stop at that call.
				s.reply = slices.Insert(s.reply, 1+s.IntN(len(s.reply)-1), nil)
			}
			s.replies, s.reply = append(s.replies, s.reply), nil
		}
	}
	return s
}

// add writes an event, given its type and then its fields in pairs.
func (s *script) add(kind string, fields ...any) {
	event := object{"type": kind}
	for pair := range slices.Chunk(fields, 2) {
		if pair[1] != nil {
			event[pair[0].(string)] = pair[1]
		}
	}
	s.reply = append(s.reply, event)
}

func (s *script) id(prefix string) string {
	s.ids++
	return fmt.Sprint(prefix, "_", s.ids)
}

func (s *script) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

// maybe returns the value half of the time. A field that is nil is left out.
func (s *script) maybe(value any) any {
	if s.IntN(2) == 0 {
		return nil
	}
	return value
}

var wordPattern = regexp.MustCompile(`w\d{4}`)

// delta returns a new word, and after it something that a careless encoder would spoil.
func (s *script) delta() string {
	s.words = append(s.words, fmt.Sprintf("w%04d", len(s.words)))
	return s.words[len(s.words)-1] + s.pick(" ", " ", "", "\n\n", "\r\n", `"\`, "<é>&", "🙂", "\u2028", "\x00", "\ndata: x")
}

// value returns any JSON but null, which an optional field must not be.
func (s *script) value() any {
	values := []any{s.id("text"), "", s.IntN(100), 0.5, false, []any{1, nil, "two"}, object{}, object{"a": object{"b": nil}, "n": s.IntN(9)}, `{"looks":"like JSON"}`}
	return values[s.IntN(len(values))]
}
