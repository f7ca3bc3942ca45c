package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// Match returns the one id that starts with prefix, in either case. what names the ids in errors, such as "session".
func Match(what, prefix string, ids []uuid.UUID) (uuid.UUID, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	if prefix == "" { // as from a script's unset variable
		return uuid.Nil, fmt.Errorf("the %s id is empty", what)
	}
	var found []uuid.UUID
	for _, id := range ids {
		if strings.HasPrefix(id.String(), prefix) && !slices.Contains(found, id) {
			if found = append(found, id); len(found) > 1 {
				return uuid.Nil, fmt.Errorf("more than one %s id starts with %q, such as %s and %s: give more of it", what, prefix, found[0], found[1])
			}
		}
	}
	if len(found) == 0 {
		return uuid.Nil, fmt.Errorf("no %s has an id that starts with %q", what, prefix)
	}
	return found[0], nil
}
