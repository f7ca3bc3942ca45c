package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"
)

// planMode is one that a model may enter by itself, to do less.
const planMode = "plan"

// modeID is what a program's name for a mode must look like to be repeated in a message.
var modeID = regexp.MustCompile(`^[\w.:-]{1,64}$`)

func (r sessionReport) currentMode() string {
	return cmp.Or(r.option("mode").current(), r.Modes.CurrentModeID, r.CurrentModeID)
}

func (r sessionReport) offeredModes() (ids []string) {
	for _, mode := range r.Modes.AvailableModes {
		ids = append(ids, mode.ID)
	}
	if ids == nil {
		ids = r.option("mode").values()
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !modeID.MatchString(id) })
}

// modeState follows the mode of one process.
type modeState struct {
	wanted  string        // that it is kept in, if any
	latest  atomic.Value  // a string
	changed chan struct{} // holds a signal once latest is set
	setting sync.Mutex    // held during a request to change it
}

func (m *modeState) current() string {
	mode, _ := m.latest.Load().(string)
	return mode
}

func (m *modeState) note(mode string) {
	if mode == "" {
		return
	}
	m.latest.Store(mode)
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// enterMode puts the program into the wanted mode, if there is one, or else tells it to quit.
func (c *child) enterMode(timeout time.Duration) error {
	want := c.mode.wanted
	if want == "" {
		return nil
	}
	c.mode.setting.Lock()
	defer c.mode.setting.Unlock()
	defer time.AfterFunc(timeout, func() { c.quit(c.modeFailure()) }).Stop()

	method, params := sdk.AgentMethodSessionSetMode, object{"sessionId": c.session, "modeId": want}
	if id := c.atOpening.option("mode").ID; id != "" {
		method, params = c.setOption(id, want)
	}
	c.mode.latest.Store(want) // until it says otherwise
	response, err := request[json.RawMessage](c, method, params)
	if err != nil && c.alive.Err() != nil {
		return err
	}
	if err != nil || cmp.Or(readSessionReport(response).currentMode(), c.mode.current()) != want {
		c.quit(c.modeFailure())
		return c.modeFailure()
	}
	return nil
}

// reenterMode readies an idle process for a prompt. It may be planning, or have changed its mode without a word.
func (c *child) reenterMode(ctx context.Context) error {
	if c.mode.wanted == "" {
		return nil
	}
	defer context.AfterFunc(ctx, func() { c.quit(errStopped) })()
	return c.enterMode(c.agent.opts.StartTimeout)
}

// watchMode undoes the program's own changes of mode for as long as it lives, or with
// no mode to hold, keeps the warning true.
func (c *child) watchMode() {
	for {
		select {
		case <-c.alive.Done():
			return
		case <-c.mode.changed:
		}
		switch mode := c.mode.current(); {
		case c.mode.wanted == "":
			c.agent.noteApprovals(c.program(), mode)
		case mode != c.mode.wanted && mode != planMode:
			if c.enterMode(c.agent.opts.CancelGrace) == nil { // Otherwise an open turn fails with the reason.
				c.reportSession()
			}
		}
	}
}

func (c *child) modeFailure() error {
	message := fmt.Sprintf("The agent could not be put into the mode %q, so it was stopped.", c.mode.wanted)
	switch offered := c.atOpening.offeredModes(); {
	case len(offered) == 0:
		return failure(message + " It offers no modes: check its command.")
	case !slices.Contains(offered, c.mode.wanted):
		return failure(message + " Its modes are " + strings.Join(offered, ", ") + ".")
	}
	return failure(message + " Check that its own settings allow that mode.")
}
