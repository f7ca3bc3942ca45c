package turnlog_test

import (
	"context"
	"log"
	"net/http"
	"strings"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
)

// shout is an agent that repeats its input in capitals.
func shout(_ context.Context, turn agent.Turn) error {
	turn.Text(strings.ToUpper(turn.Input()[0].Text))
	return nil
}

// A program serves its own agent, with the API, the console and the relay.
func Example() {
	server, err := turnlog.Open(turnlog.Options{
		Dir:    "data",
		Agents: []turnlog.Agent{{Name: "shout", Agent: agent.Func(shout)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	log.Print(http.ListenAndServe("127.0.0.1:8080", server))
}
