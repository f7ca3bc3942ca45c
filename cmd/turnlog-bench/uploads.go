package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"
)

const (
	uploadBytes = 32 << 20
	// uploadBudget is the memory, in MB, that uploading may add to a server's: a quarter of one file.
	uploadBudget = uploadBytes / 4 / 1e6

	uploadingP99 = "32 MiB uploads: p99 of small turns"
	notUploading = "32 MiB uploads: idle p99"
	uploadMemory = "32 MiB uploads: peak memory"
	uploadRate   = "32 MiB uploads: rate"
)

func (b *build) uploads() (plan, error) {
	return plan{
		meters: []meter{{uploadingP99, "ms", b.turnsBesideUploads}},
		judge: func() {
			b.atMost(b.ratio(uploadingP99, notUploading), 2)
			b.atMost(b.figure(uploadMemory), uploadBudget)
		},
	}, nil
}

// turnsBesideUploads probes one session while another gets one file after the other, and for as long while it does not.
func (b *build) turnsBesideUploads() (float64, error) {
	server, err := b.serve(store{})
	if err != nil {
		return 0, err
	}
	talkers, err := b.talkers(server, 2)
	if err != nil {
		return 0, err
	}
	file := make([]byte, b.scaled(uploadBytes))
	_, _ = rand.Read(file) // It never fails.
	idle, err := talkers[0].probe(func() error { time.Sleep(b.seconds(5)); return nil })
	if err != nil {
		return 0, err
	}
	start, sent := time.Now(), 0
	busy, err := talkers[0].probe(func() (err error) {
		for ; err == nil && time.Since(start) < b.seconds(5); sent += len(file) {
			err = talkers[1].upload(file)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	b.record(uploadRate, "MB/s", float64(sent)/1e6/time.Since(start).Seconds())
	b.record(notUploading, "ms", idle.turns.Percentile(99))
	if canReadMemory() {
		b.record(uploadMemory, "MB", max(busy.peakBytes-idle.peakBytes, 0)/1e6)
	}
	return busy.turns.Percentile(99), nil
}

// upload does not copy the file, as send would, which takes a core from the server.
func (t talker) upload(file []byte) error {
	reply, err := t.server.Client.Post(t.server.URL+t.path+"/files", "image/jpeg", bytes.NewReader(file))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusCreated {
		return fmt.Errorf("an upload got %s", reply.Status)
	}
	return discard(reply.Body)
}
