package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// roles are what the test binary can be run as. Each prints its process id once it is set up.
var roles = map[string]func(){
	"server": func() {
		p, err := Start(Spec{Command: as("agent")})
		if err != nil {
			panic(err)
		}
		go io.Copy(os.Stdout, p.Stdout) //nolint:errcheck // The test misses the ids if it fails.
	},
	"agent":    func() { detach("tool") },
	"tool":     func() { detach("stubborn") },
	"stubborn": func() { signal.Ignore(syscall.SIGTERM) },
}

// family counts an agent and its descendants.
const family = 3

func TestMain(m *testing.M) {
	if role := roles[os.Args[len(os.Args)-1]]; role != nil {
		role()
		fmt.Println(os.Getpid())
		time.Sleep(5 * time.Minute)
		return
	}
	goleak.VerifyTestMain(m)
}

func as(role string) []string {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return []string{self, role}
}

// detach starts a role in a session of its own, if the keeper can follow it there.
func detach(role string) {
	cmd := exec.Command(as(role)[0], role)
	cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: runtime.GOOS == "linux"}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
}

func start(t *testing.T, spec Spec) *Process {
	t.Helper()
	p, err := Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Stop() })
	return p
}

func readPIDs(t *testing.T, output io.Reader, n int) (pids []int) {
	t.Helper()
	for lines := bufio.NewScanner(output); len(pids) < n && lines.Scan(); {
		pid, err := strconv.Atoi(lines.Text())
		if err != nil {
			t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	if len(pids) < n {
		t.Fatalf("got %d process ids, want %d", len(pids), n)
	}
	return pids
}

func isRunning(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestStopEndsAllDescendants(t *testing.T) {
	t.Parallel()
	p := start(t, Spec{Command: as("agent")})
	pids := readPIDs(t, p.Stdout, family)
	if code := p.Stop(); code != 128+int(syscall.SIGTERM) {
		t.Errorf("exit code %d, want that of SIGTERM", code)
	}
	if slices.ContainsFunc(pids, isRunning) {
		t.Errorf("some of %v still run", pids)
	}
}

func TestDescendantsEndWithTheProgram(t *testing.T) {
	t.Parallel()
	p := start(t, Spec{Command: append([]string{"sh", "-c", `"$0" "$1" & read line; exit 3`}, as("agent")...)})
	pids := readPIDs(t, p.Stdout, family)
	p.Stdin.Close()
	<-p.Done()
	if slices.ContainsFunc(pids, isRunning) {
		t.Errorf("some of %v still run", pids)
	}
	if code := p.Stop(); code != 3 {
		t.Errorf("exit code %d, want 3", code)
	}
}

func TestDescendantsEndWhenTheServersGroupIsKilled(t *testing.T) {
	t.Parallel()
	server := exec.Command(as("server")[0], "server")
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	pids := readPIDs(t, output, 1+family)
	if err := syscall.Kill(-server.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = server.Wait()
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(pids, isRunning); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("some of %v still run", pids)
		}
	}
}

func TestTheProgramGetsItsFolderEnvironmentAndInput(t *testing.T) {
	t.Setenv("TURNLOG_TOKEN", "token")
	t.Setenv("MODEL_KEY", "key")
	t.Setenv("KEPT", "kept")
	t.Setenv("EMPTY", "")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := start(t, Spec{
		Command: []string{"sh", "-c", `read line; echo "$line $PWD ${TURNLOG_TOKEN-none} ${MODEL_KEY-none} $KEPT [${EMPTY-none}] $GIVEN"`},
		Dir:     dir, Env: []string{"GIVEN=key"}, Secrets: []string{"key", ""},
	})
	fmt.Fprintln(p.Stdin, "hello")
	got, err := io.ReadAll(p.Stdout)
	if want := "hello " + dir + " none none kept [] key\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestWhatHoldsASecretIsNotInherited(t *testing.T) {
	kept := []string{"PATH=/opt/ollama/bin", "EMPTY="}
	withheld := []string{"A=ollama", "B=sk-1\r", "C= sk-1\n", "D=Bearer sk-1", "E=two words"}
	got := Spec{Secrets: []string{"ollama", "sk-1", "two words\n", "", " "}}.environ(slices.Concat(kept, withheld))
	if !slices.Equal(got, kept) {
		t.Errorf("got %q, want %q", got, kept)
	}
}

func TestAFileThatIsNoProgram(t *testing.T) {
	path := filepath.Join(t.TempDir(), "text")
	if err := os.WriteFile(path, []byte("text"), 0o700); err != nil {
		t.Fatal(err)
	}
	p := start(t, Spec{Command: []string{path}})
	<-p.Done()
	if code := p.Stop(); code != cannotStart {
		t.Errorf("exit code %d, want %d", code, cannotStart)
	}
}
