package journal

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// advise adds the next step to damage that is met in an open store.
func advise(err error) error {
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w; stop the server and run `turnlog verify` to see what is affected", err)
	}
	return err
}

// memoryFault is the panic of reading a part of the mapped file that is not there.
type memoryFault interface{ Addr() uintptr }

// guard runs fn, and turns the panic or fault with which bbolt meets a damaged page
// into an error. A callback inside fn has to be under [catchPanic].
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case memoryFault:
			err = errFault
		default:
			err = damaged("a page cannot be read (%v)", cause)
		}
	}()
	return fn()
}

var errFault = damaged("a page lies past the end of the file, or the disk cannot read it")

// errPanicked is a mistake in the program that uses the journal. It says nothing about the store.
var errPanicked = errors.New("panicked")

// catchPanic is deferred around a callback, and turns its panic into an error.
func catchPanic(err *error, callback string, s Stream) {
	if cause := recover(); cause != nil {
		*err = panicError(cause, callback, s)
	}
}

// panicError is called while a callback's panic is being recovered. A fault
// is still the disk's, since callbacks are handed bytes of the mapped file.
func panicError(cause any, callback string, s Stream) error {
	if _, isFault := cause.(memoryFault); isFault {
		return errFault
	}
	if s != (Stream{}) {
		callback += " of " + s.String()
	}
	return fmt.Errorf("%s %w at %s: %v", callback, errPanicked, panicSite(), cause)
}

// panicSite names the line that raised the panic: the first below the runtime's own frames.
func panicSite() string {
	var stack [16]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(1, stack[:])])
	for belowPanic := false; ; {
		frame, more := frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if !more || (belowPanic && !inRuntime) {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
		belowPanic = belowPanic || inRuntime
	}
}
