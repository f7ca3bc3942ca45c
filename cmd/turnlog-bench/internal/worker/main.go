// Command worker does the part of the benchmark that calls Turnlog's packages and not its server.
// It takes a [load.Job], and prints the result as JSON.
//
// To measure another commit it is copied into that commit's tree and built there,
// so it may use only what the oldest such commit exports.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
)

func main() {
	var job load.Job
	if len(os.Args) != 2 || json.Unmarshal([]byte(os.Args[1]), &job) != nil {
		log.Fatal("turnlog-bench runs this program, with a job as its argument")
	}
	j, err := journal.Open(job.Dir, journal.Options{
		Folds:    map[journal.Kind]journal.Fold{event.SessionStream: reader.Fold},
		ReadOnly: job.Content != nil,
	})
	if err != nil {
		log.Fatal(err)
	}
	var result any
	switch {
	case job.Seed != nil:
		result, err = seed(j, *job.Seed)
	case job.Append != nil:
		result, err = appendRate(j, *job.Append)
	default:
		result, err = contentOf(j)
	}
	if err := errors.Join(err, j.Close(), json.NewEncoder(os.Stdout).Encode(result)); err != nil {
		log.Fatal(err)
	}
}

func appendRate(j *journal.Journal, job load.Append) (float64, error) {
	streams := make([]journal.Stream, job.Writers)
	for i := range streams {
		streams[i] = reader.Stream(uuid.New())
	}
	l, err := load.Drive(job.Writers, job.Duration, func(writer int) error {
		_, err := j.Append(context.Background(), streams[writer], journal.Record{Data: job.Record})
		return err
	})
	return l.Rate(), err
}

func contentOf(j *journal.Journal) (content load.Content, err error) {
	heads, err := j.Idle(event.SessionStream, time.Now())
	for _, head := range heads {
		_, scanErr := j.Scan(head.Stream, 0, func(r journal.Record) bool {
			if r.Private {
				content.Private += float64(len(r.Data))
			} else {
				content.Public += float64(len(r.Data))
			}
			return true
		})
		err = errors.Join(err, scanErr)
	}
	return content, err
}
