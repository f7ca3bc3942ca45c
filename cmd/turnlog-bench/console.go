package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

const (
	openings = 15 // of each session in a round
	lastSaid = "The end."
)

func (b *build) console() (plan, error) {
	lengths := [2]int{b.scaled(5000), shortTurns}
	long, short := fmt.Sprintf("console opens %d turns", lengths[0]), fmt.Sprintf("console opens %d turns", lengths[1])
	judge := func() { b.atMost(b.ratio(long, short), 2) }
	script, err := nodeScript("console.js", "puppeteer-core", "chromium")
	if script == "" {
		return plan{[]meter{{long, "ms", nil}, {short, "ms", nil}}, judge}, err
	}
	pages, err := b.consolePages(lengths)
	if err != nil {
		return plan{}, err
	}
	measure := func() (float64, error) {
		times, err := timeOpenings(script, max(b.scaled(openings), 2), pages)
		if err != nil {
			return 0, err
		}
		b.record(long, "ms", times[0].Percentile(50))
		return times[1].Percentile(50), nil
	}
	return plan{[]meter{{short, "ms", measure}}, judge}, nil
}

// consolePages serves a session of each length that ends in lastSaid, and gives their addresses in the console.
func (b *build) consolePages(lengths [2]int) (pages []string, err error) {
	server, err := b.serve(store{})
	if err != nil {
		return nil, err
	}
	talkers, err := b.talkers(server, len(lengths))
	if err != nil {
		return nil, err
	}
	for i, talker := range talkers {
		for turn := range lengths[i] - 1 { // No two texts are the same, so none is rendered from a cache.
			if err := talker.turn(fmt.Sprintf("**Turn %d:** %s", turn+1, prompt)); err != nil {
				return nil, err
			}
		}
		if err := talker.turn(lastSaid); err != nil {
			return nil, err
		}
		pages = append(pages, server.URL+"/#/sessions/"+path.Base(talker.path))
	}
	return pages, awaitIndex(server)
}

// timeOpenings has Chromium open the pages in turn, and gives the times of each.
func timeOpenings(script string, count int, pages []string) ([]load.Result, error) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	node := harness.Command("node", append([]string{script, chromium, strconv.Itoa(count), lastSaid}, pages...)...)
	node.Stderr = os.Stderr
	out, err := node.Output()
	if err != nil {
		return nil, err
	}
	var milliseconds [][]float64
	if err := json.Unmarshal(out, &milliseconds); err != nil {
		return nil, err
	}
	times := make([]load.Result, len(pages))
	for i, ofPage := range milliseconds {
		for _, ms := range ofPage {
			times[i].Latencies = append(times[i].Latencies, time.Duration(ms*float64(time.Millisecond)))
		}
	}
	return times, nil
}
