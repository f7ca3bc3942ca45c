package replica

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/internal/replica/internal/objects"
)

// The groups of objects. All three are numbered by the log: a snapshot has the number of the object that it stands after.
const (
	logGroup      = "log"
	snapshotGroup = "snapshots"
	partGroup     = "parts"
)

// Names count down from here, so that a list begins with the newest, and one request finds it.
const countdown = 1_000_000_000_000

func nameOf(group string, number uint64) string {
	return fmt.Sprintf("%s/%012d", group, countdown-number)
}

func partName(snapshot uint64, index int) string {
	return fmt.Sprintf("%s-%08d", nameOf(partGroup, snapshot), index)
}

// listed is an object as a list shows it.
type listed struct {
	objects.Info
	number uint64
}

// list yields a group's objects, newest first. It passes over names that are not ours, so they are never deleted.
func list(ctx context.Context, store objects.Store, group string, page int) iter.Seq2[listed, error] {
	return func(yield func(listed, error) bool) {
		for info, err := range store.List(ctx, group, page) {
			if number, ours := numberOf(group, info.Name); (ours || err != nil) && !yield(listed{info, number}, err) {
				return
			}
		}
	}
}

func numberOf(group, name string) (number uint64, ours bool) {
	digits, suffix, _ := strings.Cut(strings.TrimPrefix(name, group+"/"), "-")
	left, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || left >= countdown {
		return 0, false
	}
	if number = countdown - left; group == partGroup {
		index, _ := strconv.Atoi(suffix)
		return number, name == partName(number, index)
	}
	return number, name == nameOf(group, number)
}
