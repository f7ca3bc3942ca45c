package rules

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func set(t testing.TB, list ...Rule) *Set {
	t.Helper()
	s, err := New(list...)
	must(t, err)
	return s
}

func commands(policy Policy, patterns ...string) (list []Rule) {
	for _, pattern := range patterns {
		list = append(list, Rule{Command: pattern, Policy: policy})
	}
	return list
}

func shell(line string) Call { return Call{Tool: "Bash", Kind: kindExecute, Command: line} }

// newFolder makes a session's folder, deep in a temporary one, with links that stay inside it and links that do not.
func newFolder(t testing.TB) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	folder := filepath.Join(top, "a/b/c/work")
	for _, dir := range []string{"docs/deep", "docs/secret", "sub", "../outside/inner"} {
		must(t, os.MkdirAll(filepath.Join(folder, dir), 0o700))
	}
	for link, target := range map[string]string{
		"out": "../outside", "manual": "docs", "docs/out": "../../outside/inner", "docs/code": "../sub", "docs/same": "deep",
		"docs/dangling": "../../outside/new", "docs/loop": "loop", "docs/key": "../.env", "sub/up": filepath.Dir(folder),
	} {
		must(t, os.Symlink(target, filepath.Join(folder, link)))
	}
	return folder
}

func TestCommands(t *testing.T) {
	folder := newFolder(t)
	s := set(t, append(append(
		commands(Allow, "go test *", "git *", "ls", "cd *", "./check *", "grep 'a b' *", "printf *", "rm *", "timeout *", "xargs *", "find *"),
		commands(Ask, "git commit --amend *")...),
		commands(Deny, "git push *", "rm -rf *")...)...)
	for want, lines := range map[Policy][]string{
		Allow: {
			"go test", "go test ./...", "go  'te'\"st\" -run '^A$' \\\n ./...", `go test -run "A$|B$" ./世界`, "ls", `\ls`, `grep a\ b x`,
			"go test ./... 2>&1 | grep 'a b'", "ls && ls; ls || (ls & ls)\n{ ls; }", "go test >/dev/null 2>&1", "go test ./*.go {a,b} ~/x",
			"bash -lc 'go test ./...'", `/bin/sh -c "sh -c 'ls'"`, "cd sub && go test", "cd " + folder + " && ./check", "git commit -m push",
			"git commit -m 'git push'", "git add *.go", "git log @{u}", "rm -r x", "timeout 5 sleep 1", "find . -name '*.go'", `printf '%s\n' a`,
		},
		"": {
			"go", "go build", "go testx", "ls -l", "ls; make", "GO test", "/tmp/go test", "./go test", "go t*", "go {test,x}", " ",
			"./sh -c ls", "cd .. && ls", "cd out && ls", "cd && ls", "cd - && ls", "cd sub; cd up; ls", "cd sub && ./check", "cd ~ && ls",
			"env ls", "sudo ls", "bash -c ls x", "bash -ic ls", "bash script.sh", "bash -o pipefail script.sh", "echo git push",
		},
		Ask: {
			"go test $(make)", "go test `make`", "go test $X", `go test "$X"`, "A=b go test", "go test > x", "go test >> x", "go test < x", "go test &>/dev/null make",
			"go test <(make)", "go test 'open", "go test $'a'", "go test $((1))", "ls\r", "l\\\ns", "ls # \\\nmake", "go test $=x", "ls() { make; }; ls",
			"for a in b; do ls; done", "go test >&3", "go test <<E\nx\nE", "printf -v PATH .", "git commit -a --amend", "g?t push", "git pu*", "$GIT push",
			"echo push | xargs git", "echo git push | sh", "echo git push | bash -s x", "echo git push | sh -es x", "echo git push | bash -o pipefail",
			"xargs -I X git X", "rm *", "git commit --am", "find push -exec git {} +",
			strings.Repeat("(", 100_000), "ls " + strings.Repeat("a ", 20_000), strings.Repeat("eval ", 5000) + "ls",
		},
		Deny: {
			"git push", "git push origin main", "ls && git push", "ls | git push &", "(git push)", "'git' \"pu\"s\\h", "/usr/bin/git push", "GIT push",
			"git -C sub push", "git -c a=b --no-pager push", "A=b git push", "git push > x", "git push $REMOTE", "ls $(git push)", "ls \"`git push`\"",
			"sh -c 'git push'", "bash -x -c 'ls; git push' a", `zsh -c "git push $X"`, "eval git push", "eval 'git push'", "env -i A=b git push", "env -S 'git push'",
			"sudo -u me nice -n 5 git push", "timeout 5 sh -c 'git push'", "command git push", "xargs git push", `find . -exec git push \;`, "time git push",
			"sh <<E\ngit push\nE", "bash <<< 'git push'", "{git,push}", "git {push,}", `git $'\x70ush'`, "git push\n)", "git push 'open", "f() { git push; }",
			"if true; then git push; fi", "trap 'git push' EXIT", "alias p='git push'", "ssh host git push", "uv run git push", "git commit --amend; git push",
			"rm -rf x", "rm -fr x", "rm -r -v -f x", "rm x -rf", "git pu\\\nsh", "cat <(git push)",
		},
	} {
		for _, line := range lines {
			if got := s.Judge(shell(line), folder, nil); got.Policy != want {
				t.Errorf("%.60q: %+v, want %q", line, got, want)
			}
		}
	}
	if got, want := s.Judge(shell("ls; go test; ls"), folder, nil).Rule, `command "ls"; command "go test *"`; got != want {
		t.Errorf("the rules are named %s, want %s", got, want)
	}
}

func TestWhatLiesPastALimitIsNotAllowed(t *testing.T) {
	folder := newFolder(t)
	s := set(t, commands(Allow, "env *", "find *", "ls *", "cd *")...)
	for _, start := range []string{
		strings.Repeat("env"+strings.Repeat(" a", 100)+"; ", 5),
		"find" + strings.Repeat(" -exec find", 60) + "; ",
		strings.Repeat("ls; ", 11_000),
		strings.Repeat("ls "+strings.Repeat("{,}", 30)+"; ", 1000),
		strings.Repeat("cd .; ", 5000),
		"ls " + strings.Repeat("a", maxScriptBytes) + "; ",
	} {
		for _, line := range []string{start + "make", start + "sh -c make"} {
			if got := s.Judge(shell(line), folder, nil); got.Policy != "" {
				t.Errorf("%.40q: %+v", line, got)
			}
		}
	}
}

func TestPaths(t *testing.T) {
	folder := newFolder(t)
	s := set(t,
		Rule{Tool: "edit", Path: "./docs/", Policy: Allow}, Rule{Tool: "edit", Path: "*.md", Policy: Allow},
		Rule{Tool: "edit", Path: "docs/secret", Policy: Ask}, Rule{Path: "**/.env", Policy: Deny}, Rule{Path: filepath.Dir(folder) + "/outside/new", Policy: Deny})
	for want, calls := range map[Policy][]string{
		Allow: {"docs/a", folder + "/docs/new/世界.md", "docs/same/a", "docs/deep/../a", "a.md docs/b"},
		"":    {"a.go", "sub/a.md", "docsx/a", "DOCS/a", "docs/../a.go", "docs/out/a", "docs/out/../a", "docs/code/a", "manual/a", "docs/a a.go", "../a.md", "/docs/a", "~/a.md"},
		Ask:   {"docs/secret/a", "docs/SECRET/a", "manual/secret/a", "docs/loop", "docs", ""},
		Deny:  {".env", "docs/.ENV", "docs/key", "docs/a sub/../.env", "/elsewhere/.env", "docs/dangling", "out/new/a"},
	} {
		for _, paths := range calls {
			if got := s.Judge(Call{Tool: "Write", Kind: kindEdit, Paths: strings.Fields(paths)}, folder, nil); got.Policy != want {
				t.Errorf("%q: %+v, want %q", paths, got, want)
			}
		}
	}
	if got := s.Judge(Call{Tool: "read", Kind: "read"}, folder, nil); got.Policy != Ask {
		t.Errorf("a read that names no file: %+v", got)
	}
	for line, want := range map[string]Policy{
		"cat .env": Deny, "cd docs && cat key": Deny, "echo > .env": Deny, "tool --file=.env": Deny, "sh -c 'cat .env'": Deny,
		"cat .e*": Ask, "cat $F": Ask, "cat docs/a": "", "git add .": "",
	} {
		if got := s.Judge(shell(line), folder, nil); got.Policy != want {
			t.Errorf("%q: %+v, want %q", line, got, want)
		}
	}
}

func TestToolsAndTheirArguments(t *testing.T) {
	folder := newFolder(t)
	s := set(t,
		Rule{Command: "ls", Policy: Allow}, Rule{Tool: "box__run", Command: "go test *", Policy: Allow}, Rule{Tool: "files__*", Path: "docs/**", Policy: Allow},
		Rule{Tool: "READ", Policy: Allow}, Rule{Tool: "box__*", Command: "git push *", Policy: Deny}, Rule{Tool: "fetch", Policy: Deny})
	for _, c := range []struct {
		tool, kind, input string
		want              Policy
	}{
		{"box__run", "", `{"command":"go test","timeout":5,"cwd":"sub","env":null}`, Allow},
		{"box__run", "", `{"cmd":["bash","-lc","go test ./..."]}`, Allow},
		{"box__run", "", `{"command":["go","test","; make","$(make)"]}`, Allow},
		{"box__run", "", `{"command":["go test"]}`, ""},
		{"box__run", "", `{"command":"ls"}`, ""},
		{"box__run", "", `{"command":"go test","cwd":"out"}`, ""},
		{"box__run", "", `{"command":"go test","env":{"PATH":"."}}`, Ask},
		{"box__run", "", `{"command":"make","command":"go test"}`, Ask},
		{"box__run", "", `{"Command":"git push","command":"go test"}`, Deny},
		{"box__run", "", `{"command":"git","args":["push"]}`, Deny},
		{"box__run", "", `{"command":["git","push",1]}`, Ask},
		{"box__run", kindExecute, `{"script":"git push"}`, Ask},
		{"box__run", "", `"git push"`, Ask},
		{"box__run", "", `["git","push"]`, Ask},
		{"other", "", `{"command":"go test"}`, ""},
		{"files__move", "", `{"source":"docs/a","destination":"docs/b"}`, Allow},
		{"files__move", "", `{"source":"a","destination":"docs/b"}`, ""},
		{"files__edit", "", `{"path":"docs/a","edits":[{"filePath":"b"}]}`, ""},
		{"files__find", "", `{"path":"docs","pattern":"../*"}`, ""},
		{"files__list", "", `{}`, ""},
		{"Read", "read", `{}`, Allow},
		{"read: /etc", "read", `{}`, ""},
		{"WebFetch", "fetch", `{}`, Deny},
		{"fetch: a b", "", `{}`, Deny},
	} {
		call := Describe(json.RawMessage(c.input))
		call.Tool, call.Kind, call.Further = c.tool, c.kind, strings.Contains(c.tool, ": ")
		if got := s.Judge(call, folder, nil); got.Policy != c.want {
			t.Errorf("%s %s: %+v, want %q", c.tool, c.input, got, c.want)
		}
	}
}

func TestThePatternOnOfferAllowsItsCommand(t *testing.T) {
	var none *Set
	folder := newFolder(t)
	for line, want := range map[string]string{
		"go test ./...": "go test *", "npm run lint -- x": "npm run lint *", "python3 -m pytest -x": "python3 -m pytest *", "ls -l *.go": "ls *",
		"bash -lc 'cargo build'": "cargo build *", "rm -rf build": "rm -rf build", "git -C x status": "git -C x status", "sudo ls": "sudo ls",
		`python -c "print('a')"`: `python -c 'print('\''a'\'')'`, "rm '*'": "rm '*'", "rm *": "", "go test > x": "", "go test $X": "",
	} {
		if got := none.Judge(shell(line), folder, nil).Offer; got != want {
			t.Errorf("%q: the offer is %q, want %q", line, got, want)
		} else if after := none.Judge(shell(line), folder, []string{got}); after.Remembered != (want != "") {
			t.Errorf("%q with %q remembered: %+v", line, got, after)
		}
	}
	var remembered []string
	for _, want := range []string{"go vet *", "go test *", "cd *", ""} {
		if got := none.Judge(shell("cd sub && go vet && go test"), folder, remembered).Offer; got != want {
			t.Fatalf("after %q the offer is %q, want %q", remembered, got, want)
		}
		remembered = append(remembered, want)
	}
}
