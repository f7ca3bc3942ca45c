package replica

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/turnlog/turnlog/internal/checkup"
	"github.com/turnlog/turnlog/internal/replica/internal/objects"
)

// Check tries the replica of the store in dir, for "turnlog doctor". It opens no store, and a server may be writing meanwhile.
func Check(ctx context.Context, location, dir string) []checkup.Finding {
	store, err := objects.Open(location)
	if err != nil {
		return []checkup.Finding{{Part: "setup", Outcome: checkup.Broken, Detail: err.Error(), Next: `Correct this first: "turnlog serve" does not start with it.`}}
	}
	contents := checkContents(ctx, store, dir)
	if contents.Outcome == checkup.Broken {
		return []checkup.Finding{contents}
	}
	return []checkup.Finding{contents, checkWriting(ctx, store)}
}

// Secrets are the values of the variables that give access to a replica.
func Secrets(location string) []string {
	store, err := objects.Open(location)
	if err != nil {
		return nil
	}
	return store.Secrets()
}

func checkContents(ctx context.Context, store objects.Store, dir string) checkup.Finding {
	f := checkup.Finding{Part: "contents"}
	var v *survey
	found, err := findEnd(ctx, store, nil)
	if err == nil {
		v, err = takeSurvey(ctx, store)
	}
	switch {
	case err != nil:
		f.Outcome, f.Detail = checkup.Broken, err.Error()
	case found.last == nil:
		f.Detail = "It is empty."
	case !hasStore(dir):
		f.Outcome, f.Detail = checkup.Broken, "It holds a store, and "+dir+" has none, so a server would refuse it."
		f.Next = `Run "turnlog restore", or name an empty replica.`
	case !v.reaches(found):
		f.Outcome, f.Detail = checkup.Warning, "Its newest snapshot is unfinished, or objects are missing or cut short."
		f.Next = "A server mends this at its start. Check again once turnlog_replica_lag_seconds is low."
	default:
		f.Detail = fmt.Sprintf("It has %.2f MiB, and was last written at %s. No object is missing or cut short.", float64(v.bytes)/(1<<20), stamp(found.last.Time.UnixNano()))
	}
	return f
}

func checkWriting(ctx context.Context, store objects.Store) checkup.Finding {
	name := "probes/" + rand.Text()
	err := store.Create(ctx, name, []byte(magic))
	var again error
	if err == nil {
		again = store.Create(ctx, name, []byte(magic))
		err = store.Delete(ctx, name)
	}
	switch f := (checkup.Finding{Part: "writing"}); {
	case err != nil || again != nil && !errors.Is(again, objects.ErrTaken):
		f.Outcome, f.Detail = checkup.Broken, errors.Join(err, again).Error()
		return f
	case again == nil:
		f.Outcome, f.Detail = checkup.Warning, "The service has no conditional writes, so each write takes three more requests, and two servers can overwrite an object before they notice each other."
		return f
	default:
		f.Detail = "It takes and deletes objects, and refuses to overwrite one."
		return f
	}
}
