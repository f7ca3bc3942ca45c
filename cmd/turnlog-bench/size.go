package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
	"github.com/turnlog/turnlog/journal"
)

// size measures as it sets up, since nothing here depends on the machine's speed.
func (b *build) size() (plan, error) {
	const overhead = "file size / events' JSON"
	if err := b.seeded(); err != nil {
		return plan{}, err
	}
	file, err := os.Stat(filepath.Join(b.large.dir, journal.FileName))
	if err != nil {
		return plan{}, err
	}
	content, err := b.contentOf(b.large.dir)
	if err != nil {
		return plan{}, err
	}
	b.record(overhead, "", float64(file.Size())/content.Public)

	// A slow answer is saved once a second, so a growing snapshot would show here.
	const short, long = "stored per byte of a 4 s answer", "stored per byte of a 16 s answer"
	err = errors.Join(b.storedPerByte(short, b.scaled(200)), b.storedPerByte(long, b.scaled(800)))
	return plan{judge: func() {
		b.atMost(b.figure(overhead), 0.6)
		b.atMost(b.ratio(long, short), 1)
	}}, err
}

// storedPerByte runs all its rounds at once, each on a server of its own, since they mostly wait.
func (b *build) storedPerByte(name string, chunks int) error {
	var rounds []talker
	for range b.Rounds {
		server, err := b.serve(store{})
		if err != nil {
			return err
		}
		talkers, err := b.talkers(server, 1)
		if err != nil {
			return err
		}
		rounds = append(rounds, talkers...)
	}
	err := load.InParallel(len(rounds), len(rounds), func(i int) error {
		return errors.Join(rounds[i].turn("/slow "+strconv.Itoa(chunks)), rounds[i].server.Stop())
	})
	if err != nil {
		return err
	}
	answer := 0
	for i := range chunks {
		answer += len("c ") + len(strconv.Itoa(i))
	}
	for _, round := range rounds {
		content, err := b.contentOf(round.server.Data)
		if err != nil {
			return err
		}
		b.record(name, "bytes", (content.Public+content.Private)/float64(answer))
	}
	return nil
}

func (b *build) contentOf(dir string) (content load.Content, err error) {
	err = b.runWorker(load.Job{Dir: dir, Content: &struct{}{}}, &content)
	return content, err
}
