package jsonscan_test

import (
	"fmt"
	"testing"

	"github.com/turnlog/turnlog/internal/jsonscan"
)

func TestACursorStepsInAndOut(t *testing.T) {
	c := jsonscan.NewCursor([]byte(` {"a": [ {"b":"]"}, 1 ], "c": {} }`))
	got := fmt.Sprintf("%v %v %s %v %v %s %s %s %v %s %s %s %s %s %s", c.Enter('['), c.Enter('{'), c.Next(), c.Enter('['),
		c.Enter('{'), c.Next(), c.Next(), c.Next(), c.Enter('{'), c.Next(), c.Next(), c.Next(), c.Next(), c.Next(), c.Next())
	if want := `false true "a" true true "b" "]"  false 1  "c" {}  `; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
