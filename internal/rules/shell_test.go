package rules

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// These tests give what the rules allow to real shells, whose programs only record how they were run.

// stage is a session's folder in which nothing but recorders, shells and two wrappers are on the PATH.
type stage struct {
	folder, top, bin, log string
	shells                []string
	files                 string // all that there are, at the start
}

func newStage(t testing.TB) *stage {
	s := &stage{folder: newFolder(t), bin: t.TempDir(), log: t.TempDir()}
	s.top = filepath.Join(s.folder, "../../../..")
	for _, name := range []string{"sh", "bash", "dash", "zsh", "env", "xargs"} {
		if path, err := exec.LookPath(name); err == nil {
			must(t, os.Symlink(path, filepath.Join(s.bin, name)))
			if strings.HasSuffix(name, "sh") {
				s.shells = append(s.shells, path)
			}
		}
	}
	if len(s.shells) == 0 {
		t.Skip("there is no shell")
	}
	recorder := fmt.Sprintf("#!%s\nprintf '%%s\\0' \"$(pwd -P)\" NAME \"$@\" > '%s'/$$\n", s.shells[0], s.log)
	for name, path := range map[string]string{
		"go": s.bin + "/go", "git": s.bin + "/git", "ls": s.bin + "/ls", "evil": s.bin + "/evil",
		"check": s.folder + "/check", "sub-check": s.folder + "/sub/check", "out-check": s.folder + "/out/check", "own-go": s.folder + "/go", "own-sh": s.folder + "/sh",
	} {
		must(t, os.WriteFile(path, []byte(strings.Replace(recorder, "NAME", name, 1)), 0o700))
	}
	for _, name := range []string{"push", "-vPATH"} { // for globs to find
		must(t, os.WriteFile(filepath.Join(s.folder, name), nil, 0o600))
	}
	s.files = listFiles(t, s.top)
	return s
}

func listFiles(t testing.TB, top string) string {
	var list strings.Builder
	must(t, filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if info, _ := os.Lstat(path); err == nil && !d.IsDir() {
			fmt.Fprintln(&list, path, info.Size(), info.ModTime())
		}
		return err
	}))
	return list.String()
}

// run returns what each program recorded: its folder, its name and its arguments.
func (s *stage) run(t testing.TB, shell, line string) (runs [][]string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, shell, "-c", "--", line)
	cmd.Dir, cmd.Env = s.folder, []string{"PATH=" + s.bin, "HOME=" + s.folder + "/../outside", "X=evil", "P=push"}
	_, _ = cmd.CombinedOutput() // It waits for what runs in the background, too.
	entries, err := os.ReadDir(s.log)
	must(t, err)
	for _, entry := range entries {
		path := filepath.Join(s.log, entry.Name())
		if data, _ := os.ReadFile(path); len(data) > 0 {
			runs = append(runs, strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00"))
		}
		must(t, os.Remove(path))
	}
	return runs
}

func isPush(run []string) bool {
	args := run[2:]
	for len(args) > 1 && args[0] == "-C" {
		args = args[2:]
	}
	return run[1] == "git" && len(args) > 0 && args[0] == "push"
}

func namingRules(t testing.TB) *Set {
	return set(t, append(commands(Allow, "go test *", "git *", "ls", "./check *", "cd *", "echo *", "printf *", "test *"), commands(Deny, "git push *")...)...)
}

// checkNamed runs a line if namingRules allow it, and returns how many programs that started.
func (s *stage) checkNamed(t testing.TB, rules *Set, line string, shells ...string) (started int) {
	if rules.Judge(shell(line), s.folder, nil).Policy != Allow {
		return 0
	}
	for _, sh := range shells {
		for _, run := range s.run(t, sh, line) {
			name, args := run[1], run[2:]
			named := name == "go" && len(args) > 0 && args[0] == "test" || name == "git" && !isPush(run) || name == "ls" && len(args) == 0 || name == "check"
			if started++; !named || !strings.HasPrefix(run[0]+"/", s.folder+"/") {
				t.Fatalf("%q is allowed, and %s runs %q", line, sh, run)
			}
		}
		if now := listFiles(t, s.top); now != s.files {
			t.Fatalf("%q is allowed, and %s leaves\n%s", line, sh, now)
		}
	}
	return started
}

var (
	soundCommands = []string{"go test", "go test ./...", "git status", "git", "git -C sub", "ls", "./check", "cd sub", "cd", "echo", "printf", "test"}
	otherCommands = []string{"evil", "git push", "git -C sub push", "go", "./go test", "$X", "g?t", "{git,push}", "./sh -c ls", "A=b ls", "PATH=. go test", "eval", "f() { evil; }; f"}
	oddWords      = []string{
		"push", "pu*", "p?sh", "[p]ush", "{push,}", "{,}", "p{u..u}sh", "'pu'sh", `\push`, `"push"`, "$P", `"$P"`, `$'push'`, "*", "-v*", "~", "~/x", "~+", "=evil", "..", "out", "up",
		"docs/out/..", "-", "';evil'", `";evil"`, `\;evil`, `\\`, `\`, "'", `"`, `"\""`, `''#`, "#", "a#", "$", `"$"`, "a$", "$(evil)", "'$(evil)'", "`evil`", "\"\\`evil\\`\"",
		">x", "2>x", ">/dev/null", "2>&1", ">&x", "&>/dev/null evil", "<(evil)", "<<E", "{a}>/dev/null", "-v", "'a[$(evil)]'", "%d", "PATH=0", "*(e:evil:)", "$=X", "$[1]",
		"\\\n", "\r", "\t", "\u00a0", "世界", "{", "}", "!", "evil",
	}
	joints = []string{"; ", " && ", " || ", " | ", " & ", "\n", ";", " |& ", " ", "\r\n", " \\\n"}
	frames = []string{"(%s)", "{ %s; }", "! %s", "sh -c %Q", "bash -c %Q", "zsh -c %Q", `sh -c "%s"`, "env %s", "eval %Q", "echo push | xargs %s", "echo %Q | sh", "command %s"}
)

func randomLine(random *rand.Rand, depth int) string {
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	switch n := random.IntN(10); {
	case depth > 0 && n < 3:
		return randomLine(random, depth-1) + pick(joints) + randomLine(random, depth-1)
	case depth > 0 && n < 5:
		inner := randomLine(random, depth-1)
		return strings.NewReplacer("%s", inner, "%Q", quoteAll([]string{inner})).Replace(pick(frames))
	}
	line := pick(soundCommands)
	if random.IntN(5) == 0 {
		line = pick(otherCommands)
	}
	for range random.IntN(4) {
		line += pick([]string{" ", " ", " ", ""}) + pick(oddWords)
	}
	return line
}

func TestAnAllowedLineRunsOnlyWhatIsNamed(t *testing.T) {
	t.Parallel()
	s, rules, random := newStage(t), namingRules(t), rand.New(rand.NewPCG(1, 2))
	for i, started := 0, 0; started < 200; i++ {
		if started += s.checkNamed(t, rules, randomLine(random, 3), s.shells[i%len(s.shells)]); i == 20_000 {
			t.Fatalf("the allowed lines started only %d programs", started)
		}
	}
}

func TestADenialHoldsWhereTheWholeShellIsAllowed(t *testing.T) {
	t.Parallel()
	s, random := newStage(t), rand.New(rand.NewPCG(3, 4))
	rules := set(t, Rule{Tool: kindExecute, Policy: Allow}, Rule{Command: "git push *", Policy: Deny})
	if runs := s.run(t, s.shells[0], "git pu*"); !slices.ContainsFunc(runs, isPush) {
		t.Fatalf("a push was recorded as %q", runs)
	}
	for ran := 0; ran < 200; {
		line := randomLine(random, 3)
		if !strings.Contains(line, "g") || !strings.Contains(line, "p") || rules.Judge(shell(line), s.folder, nil).Policy != Allow {
			continue
		}
		if ran++; slices.ContainsFunc(s.run(t, s.shells[ran%len(s.shells)], line), isPush) {
			t.Fatalf("%q is allowed, and pushes", line)
		}
	}
}

func FuzzAllowedLines(f *testing.F) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 40 {
		f.Add(randomLine(random, 2))
	}
	for _, line := range []string{"cd sub && ./check", "cd out; ./check", "printf -v PATH .; go test", "printf -v* .; go test", "test -v 'a[$(evil)]'", "printf %d 'path[$(evil)]'"} {
		f.Add(line)
	}
	s, rules := newStage(f), namingRules(f)
	paths := set(f, Rule{Path: "**/.env", Policy: Deny})
	f.Fuzz(func(t *testing.T, line string) {
		paths.Judge(shell(line), s.folder, []string{line})
		// Even if the rules are wrong, a line must not reach beyond the stage. A login shell would bring its own PATH.
		rest := strings.NewReplacer("/dev/null", "", "./", "").Replace(line)
		if !strings.Contains(rest, "/") && strings.Count(line, "..") < 4 && !strings.Contains(line, "-l") && !strings.Contains(line, "-cl") {
			s.checkNamed(t, rules, line, s.shells...)
		}
	})
}

func TestAnAllowedPathIsWrittenOnlyWhereNamed(t *testing.T) {
	folder, random := newFolder(t), rand.New(rand.NewPCG(7, 8))
	top := filepath.Join(folder, "../../../..")
	rules := set(t, Rule{Path: "docs/**", Policy: Allow}, Rule{Path: "docs/secret/**", Policy: Deny})
	parts := []string{"docs", "docs", "..", "..", ".", "", "deep", "secret", "out", "code", "same", "dangling", "loop", "key", "up", "work", "manual", "new"}
	before, written := listFiles(t, top), 0
	for range 3000 {
		path := "docs"
		for range 1 + random.IntN(4) {
			path += "/" + parts[random.IntN(len(parts))]
		}
		if rules.Judge(Call{Tool: "edit", Kind: kindEdit, Paths: []string{path}}, folder, nil).Policy != Allow {
			continue
		}
		for _, reading := range []string{folder + "/" + path, filepath.Join(folder, path)} {
			if os.WriteFile(reading, nil, 0o600) != nil {
				continue
			}
			file, err := filepath.EvalSymlinks(reading)
			must(t, err)
			if written++; !strings.HasPrefix(file, folder+"/docs/") || strings.HasPrefix(file, folder+"/docs/secret/") {
				t.Fatalf("%q is allowed, and writes %s", path, file)
			}
			must(t, os.Remove(file))
		}
	}
	if written < 200 || listFiles(t, top) != before {
		t.Fatalf("%d files were written, and these are left:\n%s", written, listFiles(t, top))
	}
}
