package proc

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLikelyCause(t *testing.T) {
	dir := t.TempDir()
	file := func(name, text string, mode os.FileMode) Spec {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
		return Spec{Command: []string{path}}
	}
	shell := func(script string) Spec { return Spec{Command: []string{"sh", "-c", script}} }
	prints := func(text string) Spec {
		return Spec{Command: []string{"sh", "-c", `printf 'sk-secret\n%s\n' "$0" >&2; exit 1`, text}}
	}
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{Command: []string{"no-such-program"}}, "program was not found"},
		{Spec{Command: []string{filepath.Join(dir, "absent")}}, "program was not found"},
		{Spec{Command: []string{"sh"}, Dir: filepath.Join(dir, "absent")}, "folder does not exist"},
		{Spec{Command: []string{dir}}, "not executable"},
		{file("plain", "#!/bin/sh\n", 0o600), "not executable"},
		{file("text", "text", 0o700), "not a program"},
		{file("direct", "#!/no/such/node\n", 0o700), "interpreter"},
		{file("by-env", "#!/usr/bin/env no-such-node\n", 0o700), "interpreter"},
		{file("crlf", "#!/bin/sh\r\n", 0o700), "interpreter"},
		{shell("no-such-program"), "A program that it runs"},
		{shell(`: "${NO_SUCH_KEY?}"`), "environment variable"},
		{shell("exit 3"), "code 3"},
		{shell("echo hello"), "did not speak"},
		{shell("kill -KILL $$"), "killed"},
		{prints("SyntaxError: The requested module 'fs' does not provide an export named 'globSync'"), "newer Node"},
		{prints("This tool requires Node.js 22"), "newer Node"},
		{prints("npm warn EBADENGINE Unsupported engine"), "newer Node"},
		{prints("npm warn EBADENGINE Unsupported engine\nUsage: server DIR"), "usage"},
		{prints("npm error code E404"), "package"},
		{prints("Error: Cannot find module '/srv/index.js'"), "module"},
		{prints("ModuleNotFoundError: No module named 'mcp'"), "module"},
		{prints("Error: BRAVE_API_KEY environment variable is required"), "environment variable"},
		{prints("Please set SLACK_BOT_TOKEN and SLACK_TEAM_ID environment variables"), "environment variable"},
		{prints("KeyError: 'DATABASE_URL'"), "environment variable"},
		{prints("error: unknown option '--acp'"), "usage"},
		{prints("Unknown argument: x\n  --key  or set the environment variable"), "usage"},
		{prints("EINVAL: invalid argument, read"), "code 1"},
		{prints("Not logged in"), "logged in"},
		{prints("getaddrinfo EAI_AGAIN"), "reach"},
		{prints("listen EADDRINUSE"), "port"},
		{prints("EACCES: mkdir '/.npm'"), "read or write"},
	} {
		p, err := Start(c.spec)
		if err == nil {
			<-p.Done()
			err = io.EOF
		}
		got := LikelyCause(p, err)
		if !strings.Contains(got.What, c.want) || got.Next == "" || strings.Contains(got.What+got.Next, "sk-secret") {
			t.Errorf("%q: got %q, want %q", c.spec.Command, got, c.want)
		}
	}
	if got := LikelyCause(start(t, shell("read line")), context.DeadlineExceeded); !strings.Contains(got.What, "never answered") {
		t.Errorf("a silent program: got %q", got)
	}
}

func TestOnlyTheEndOfStandardErrorIsKept(t *testing.T) {
	p := start(t, Spec{Command: []string{"sh", "-c", `yes sk-0123456789 | head -n 100000 >&2; echo last >&2`}})
	<-p.Done()
	got := p.Stderr()
	if len(got) > maxTailBytes+len("...") || !strings.HasPrefix(got, "...\nsk-0123456789\n") || !strings.HasSuffix(got, "\nlast\n") {
		t.Errorf("got %d bytes: %.40q to %q", len(got), got, got[max(0, len(got)-40):])
	}
}
