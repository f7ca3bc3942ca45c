// Embedder is a program of another module. It serves Turnlog with an agent of its own.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/turnlog/turnlog"
	"github.com/turnlog/turnlog/agent"
)

func shout(_ context.Context, turn agent.Turn) error {
	turn.Text(strings.ToUpper(turn.Input()[0].Text))
	return nil
}

// main takes "serve --addr ADDR --data DIR", so that the tests can run it as they run turnlog.
func main() {
	addr, data := flag.String("addr", "", ""), flag.String("data", "", "")
	_ = flag.CommandLine.Parse(os.Args[2:]) // It exits at an error.

	server, err := turnlog.Open(turnlog.Options{
		Dir:    *data,
		Agents: []turnlog.Agent{{Name: "shout", Agent: agent.Func(shout)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	listener, err := net.Listen("tcp", *addr)
	if err == nil {
		fmt.Printf("listening on http://%s\n", listener.Addr())
		err = http.Serve(listener, server)
	}
	log.Print(err)
}
