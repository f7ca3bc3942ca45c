package fakemodel

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// Obey is a script that does what the lines of the last user message say:
//
//	/call NAME ARGUMENTS  calls the offered tool that [Request.Tool] finds; repeat it for more calls
//	/think TEXT           reasons first
//	/slow N               streams "c0 ", "c1 ", ... N words, 20 ms apart
//	/stall                streams "waiting " and never ends
//	/status CODE          answers with that HTTP error
//	/history              says "history: " and the user's messages, joined by " | "
//	/reply JSON           sends that [Reply]
//
// With no command it says "echo: " and the message. To tool results it says
// "tool said: " and the results, joined by " | ". It calls no tool if none is offered.
// Told that a call was approved while its agent was stopped, it obeys the message that led to the call again.
func Obey(_ context.Context, req Request) Reply {
	if results := req.Results(); len(results) > 0 {
		return Reply{Text: "tool said: " + strings.Join(results, " | ")}
	}
	var reply Reply
	for line := range strings.Lines(commandsIn(req.Prompt().Text)) {
		command, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if err := reply.obey(req, command, rest); err != nil {
			return Reply{Status: http.StatusBadRequest, Text: fmt.Sprintf("%s: %v", command, err)}
		}
	}
	if reply.Text == "" && len(reply.Calls) == 0 && reply.Status == 0 && reply.End == "" {
		reply.Text = "echo: " + req.Prompt().Text
	}
	return reply
}

var askedBefore = regexp.MustCompile(`(?s)<answered_calls>.*"answer":"approved".*\{"the_user_had_asked":("[^\n]*")\}\n`)

func commandsIn(prompt string) string {
	if match := askedBefore.FindStringSubmatch(prompt); match != nil {
		_ = json.Unmarshal([]byte(match[1]), &prompt) // If it fails, the prompt is echoed.
	}
	return prompt
}

func (r *Reply) obey(req Request, command, rest string) (err error) {
	switch command {
	case "/call":
		if name, arguments, _ := strings.Cut(rest, " "); len(req.Tools) > 0 {
			r.Calls = append(r.Calls, Call{Name: req.Tool(name), Arguments: arguments})
		}
	case "/think":
		r.Reasoning = rest
	case "/slow":
		var n int
		n, err = strconv.Atoi(rest)
		for i := range n {
			r.Text += "c" + strconv.Itoa(i) + " "
		}
		r.PauseMS = 20
	case "/stall":
		r.Text, r.End = "waiting ", Stall
	case "/status":
		r.Status, err = strconv.Atoi(rest)
	case "/history":
		var said []string
		for _, m := range req.Messages {
			if m.Role == "user" {
				said = append(said, m.Text)
			}
		}
		r.Text = "history: " + strings.Join(said, " | ")
	case "/reply":
		err = json.Unmarshal([]byte(rest), r)
	}
	return err
}

// Tool returns the shortest name of an offered tool that ends in suffix, since
// hosts put a server's name in front. A * in suffix stands for any text, such as
// a host's way to join the two. If there is none, it returns suffix.
func (r Request) Tool(suffix string) string {
	pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(suffix, "")), `\*`, ".*") + "$")
	best := ""
	for _, name := range r.Tools {
		if pattern.MatchString(name) && (best == "" || len(name) < len(best)) {
			best = name
		}
	}
	if best == "" {
		return suffix
	}
	return best
}

// Forward is a script that posts each [Request] to url, which answers with a
// [Reply], or with 204 to leave the request to [Obey].
func Forward(url string) Script {
	return func(ctx context.Context, req Request) Reply {
		reply, err := forward(ctx, url, req)
		if err != nil {
			return Reply{Status: http.StatusBadRequest, Text: "callback: " + err.Error()}
		}
		return reply
	}
}

func forward(ctx context.Context, url string, req Request) (reply Reply, err error) {
	body, err := json.Marshal(req)
	if err != nil {
		return reply, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	resp, err := http.DefaultClient.Do(post)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return Obey(ctx, req), nil
	}
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply, err
}
