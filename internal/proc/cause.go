package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"regexp"
	"syscall"
)

// Cause says why a program did not start. Both fields are whole sentences that quote
// nothing of the program's, so they are safe in events and logs.
type Cause struct {
	What string
	Next string // what the operator can do about it
}

// LikelyCause explains a start that was given up with err. p is nil if err came from
// [Start] or [Spec.Check]; otherwise it is stopped. If the program was merely too slow
// to answer, err must wrap [context.DeadlineExceeded].
func LikelyCause(p *Process, err error) Cause {
	if p == nil {
		return notRun(err)
	}
	exitCode := p.Stop()
	stderr := p.Stderr()
	for _, sign := range signs {
		if sign.pattern.MatchString(stderr) {
			return sign.cause
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Cause{"It ran, but never answered in the protocol.", checkMode}
	case exitCode == 0, exitCode == 128+int(syscall.SIGTERM): // the latter from Stop
		return Cause{"It ran, but did not speak the protocol.", checkMode}
	case exitCode == 128+int(syscall.SIGKILL):
		return Cause{"It was killed, perhaps for want of memory.", "Check the memory limit that the server runs under."}
	}
	return Cause{fmt.Sprintf("It exited with code %d.", exitCode), "Run its command in a shell, as the same user, and mend what it reports."}
}

const checkMode = "Check that the command has the argument that makes it serve on standard input and output, and that it waits for no login."

func notRun(err error) Cause {
	switch {
	case errors.Is(err, errNoFolder):
		return Cause{"Its working folder does not exist.", "Create the folder, or name another."}
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return Cause{"Its program was not found.", "Install it, or give its full path."}
	case errors.Is(err, exec.ErrDot):
		return Cause{"Its program is in the current folder, which is not searched.", "Give its full path."}
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EISDIR):
		return notExecutable
	}
	return Cause{"The system could not start it.", "Check its command, and the limits on processes and open files."}
}

var (
	notExecutable = Cause{"Its program is not executable.", "Check the path, and let this user execute the file (chmod +x)."}
	oldNode       = Cause{"It needs a newer Node.js.", "Install a current Node.js, and put it first on PATH."}
	badUsage      = Cause{"It exited with a usage message.", "Check the arguments in its command."}
)

// signs are what programs print as they fail to start, the surest first.
var signs = []struct {
	pattern *regexp.Regexp
	cause   Cause
}{
	{
		regexp.MustCompile(keeperName + `: .*: no such file|(?m)^\S*env: .*No such file|bad interpreter`),
		Cause{"The interpreter that its program needs, such as node or python, was not found.", "Install the one that the program's first line names, put it on PATH, and check that the line does not end in CRLF."},
	},
	{regexp.MustCompile(keeperName + `: .*: permission denied`), notExecutable},
	{
		regexp.MustCompile(keeperName + `: .*: exec format error`),
		Cause{"Its file is not a program for this machine.", "Install the build for this system, or start a script through its interpreter."},
	},
	{ // The help text that follows may mention anything.
		regexp.MustCompile(`(?i)(unknown|unrecognized|unexpected|no such) (option|flag|argument|(sub)?command)|(invalid|illegal|bad) option|flag provided but not defined`),
		badUsage,
	},
	{
		regexp.MustCompile(`(?i)npm (error|ERR!) (code )?(E?404|ETARGET)|not found in the package registry`),
		Cause{"The package that it was to download does not exist.", "Check the package's name and version."},
	},
	{
		regexp.MustCompile(`(?i)(requires?|needs?|upgrade|update|unsupported) node|node(\.js)? .{0,40}(is required|or (higher|later|newer)|not supported|too old)|` +
			`ERR_UNKNOWN_BUILTIN_MODULE|ERR_REQUIRE_ESM|module '(node:\S+|fs|util|module)' does not provide an export|` +
			`Invalid regular expression flags|SyntaxError: Unexpected token '(\?|\.|\?\?=|with)'|ReferenceError: (File|fetch|crypto|ReadableStream) is not defined`),
		oldNode,
	},
	{
		regexp.MustCompile(`Cannot find (module|package)|MODULE_NOT_FOUND|No module named|can't open file|error while loading shared libraries`),
		Cause{"A script, module or library that it needs was not found.", "Check the paths in its command, and install its dependencies."},
	},
	{
		regexp.MustCompile(`(?i:env(ironment)? var\w*.{0,80}(not set|not defined|required|missing|must be)|(missing|set|required?).{0,80}env(ironment)? var|unbound variable|parameter (null or )?not set)|` +
			`\b[A-Z]+(_[A-Z0-9]+)+\W.{0,20}(not set|required|missing|must be set)|([Mm]issing|KeyError:) \W?[A-Z]+(_[A-Z0-9]+)+\b`),
		Cause{"An environment variable that it needs is not set.", "Set it under env in the config file. A child inherits neither TURNLOG_* variables nor the server's keys."},
	},
	{regexp.MustCompile(`(?im)^\s*usage:`), badUsage},
	{
		regexp.MustCompile(`(?m)command not found|: not found$`),
		Cause{"A program that it runs was not found.", "Install that program, or put it on PATH."},
	},
	{
		regexp.MustCompile(`(?i)not logged in|(please|must) (log|sign) ?in|authentication (is )?required`),
		Cause{"It is not logged in.", "Log in with the program itself, as the user that runs the server, or give it a key."},
	},
	{
		regexp.MustCompile(`(?i)ENOTFOUND|EAI_AGAIN|ECONNREFUSED|connection refused|could not resolve host|name resolution`),
		Cause{"It could not reach a server that it needs.", "Check the network, any proxy, and the addresses that it was given."},
	},
	{
		regexp.MustCompile(`(?i)EADDRINUSE|address already in use`),
		Cause{"A port that it listens on is taken.", "Stop the other copy, or give it another port."},
	},
	{
		regexp.MustCompile(`(?i)EACCES|EROFS|permission denied|read-only file system`),
		Cause{"It may not read or write a file that it needs.", "Check what this user may do in its working folder and in HOME."},
	},
	{regexp.MustCompile(`EBADENGINE`), oldNode}, // npm only warns, so any other sign is surer
}
