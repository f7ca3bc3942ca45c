package rules

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "5"), flag.Set("rapid.checks", "1500") // The command line overrides them.
	goleak.VerifyTestMain(m)
}

const sound = `{"summary":"S","tasks":[
	{"id":"t1","owner":"a","title":"One","files":["server/main.go"],"depends_on":[],"acceptance":["ok"]},
	{"id":"t2","owner":"b","title":"Two","files":["web/app.js"],"depends_on":["t1"],"acceptance":["fine"]}],
	"interfaces":[{"id":"api","provider":"a","consumer":"b","spec":"GET /"}]}`

func TestContractChecks(t *testing.T) {
	for _, c := range []struct{ old, edit, pointers string }{
		{`"S"`, `"S"`, ""},
		{`"S"`, `" "`, "/summary"},
		{`"summary"`, `"a/b~"`, "/a~1b~0 /summary"},
		{`"id":"t2"`, `"id":"t1"`, "/tasks/1/id"},
		{`"id":"api"`, `"id":"t2"`, "/interfaces/0/id"},
		{`"owner":"b"`, `"owner":"B"`, "/tasks/1/owner"},
		{`"consumer":"b"`, `"consumer":"c"`, "/interfaces/0/consumer"},
		{`"GET /"`, `{}`, "/interfaces/0/spec"},
		{`["t1"]`, `["t3"]`, "/tasks/1/depends_on/0"},
		{`["t1"]`, `["t2"]`, "/tasks/1/depends_on/0"},
		{`"depends_on":[]`, `"depends_on":["t2"]`, "/tasks/1/depends_on/0"},
		{`"depends_on":[]`, `"depends_on":null`, ""},
		{`["fine"]`, `[]`, "/tasks/1/acceptance"},
		{`["fine"]`, `"fine"`, "/tasks/1/acceptance"},
		{`"web/app.js"`, `"server/main.go"`, "/tasks/1/files/0"},
		{`"web/app.js"`, `" .\\Server\\\\main.go"`, "/tasks/1/files/0"},
		{`"web/app.js"`, `"server/"`, "/tasks/0/files/0"},
		{`"web/app.js"`, `"server/main.go.map","server-side"`, ""},
		{`"server/main.go"`, `"server","server/main.go"`, ""},
		{`[{"id":"api"`, `[7,{"id":"api"`, "/interfaces/0"},
	} {
		for _, roles := range [][]string{{"a", "b"}, nil} {
			_, problems, err := CheckContract([]byte(strings.Replace(sound, c.old, c.edit, 1)), roles)
			var pointers []string
			for _, p := range problems {
				pointers = append(pointers, p.Pointer)
			}
			want := c.pointers
			if roles == nil && c.edit == `"owner":"B"` {
				want = "/interfaces/0/consumer" // The second name has become a role.
			}
			if err != nil || strings.Join(pointers, " ") != want {
				t.Errorf("%s with the roles %v gives %v, %v", c.edit, roles, problems, err)
			}
		}
	}
}

func TestTheHashIsOfCanonicalJSON(t *testing.T) {
	canonical, _, err := CheckContract([]byte(`{ "tasks": [], "summary": "<\u00e9\u2028\\u2028\u000a\u001f\/>" }`), nil)
	if want := "{\"summary\":\"<é\u2028\\\\u2028\\n\\u001f/>\",\"tasks\":[]}"; err != nil || string(canonical) != want {
		t.Errorf("got %s, %v", canonical, err)
	}
}

// FuzzPatch checks that any patch gives a refusal or a contract that reads back as itself.
func FuzzPatch(f *testing.F) {
	f.Add(`[{"op":"add","path":"/tasks/0/files/-","value":"x"}]`)
	f.Add(`[{"op":"replace","path":"","value":null},{"op":"add","path":"/0","value":1}]`)
	f.Add(`[{"op":"move","from":"/tasks","path":"/tasks/0"}]`)
	f.Add(`[{"op":"test","path":"/tasks/1","value":null},{"op":"copy","from":"","path":"/summary"}]`)
	f.Fuzz(func(t *testing.T, patch string) {
		var (
			canonical []byte
			problems  []Problem
		)
		result, err := patched([]byte(sound), []byte(patch))
		if err == nil {
			canonical, problems, err = CheckContract(result, []string{"a", "b"})
		}
		if _, refused := errors.AsType[*Error](err); err != nil && !refused {
			t.Fatal(err)
		}
		if err != nil || len(problems) > 0 {
			return
		}
		if again, problems, err := CheckContract(canonical, nil); err != nil || len(problems) > 0 || !slices.Equal(again, canonical) {
			t.Fatalf("%s reads back as %s, %v, %v", canonical, again, problems, err)
		}
	})
}

func TestAFullRelayCanOnlyBeClosed(t *testing.T) {
	for name, fill := range map[string]func(*State){
		"events": func(s *State) {
			for range MaxEvents {
				s.Apply(Event{Type: "Later"}, 1)
			}
		},
		"bytes": func(s *State) { s.Apply(Event{Type: "Later"}, MaxStoredBytes) },
	} {
		s := New(uuid.New())
		created, err := Decide(s, Owner, time.Now(), Create{Title: "T", Seats: map[string]string{"a": "x", "b": "x"}})
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range created.Events {
			s.Apply(e, 1)
		}
		fill(s)
		_, err = Decide(s, "a", time.Now(), Turn{"1", "Hello"})
		if refusal, _ := errors.AsType[*Error](err); refusal == nil || refusal.Code != LimitReached || s.SeatOwes("a") {
			t.Errorf("%s: a turn gives %v", name, err)
		}
		if s.View("a").IsMyTurn {
			t.Errorf("%s: it is a's turn, which a cannot take", name)
		}
		if _, err := Decide(s, Owner, time.Now(), Close{}); err != nil || s.Actions(Owner)[0].Tool != OpClose {
			t.Errorf("%s: closing gives %v", name, err)
		}
		if s.Apply(becomes(Ready, BothReady), 1); len(s.Actions(Owner)) > 0 {
			t.Errorf("%s: the owner is told to start again though the relay is done", name)
		}
	}
}
