package fakemodel

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Other packages' tests prove little unless the model really refuses these.
func TestRefusesBrokenHistories(t *testing.T) {
	const (
		user   = `{"role":"user","content":"/think hm\n/call t {}"}`
		call   = `{"role":"assistant","reasoning_content":"hm","tool_calls":[{"id":"call_1","function":{"name":"t","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"call_1","content":"ok"}`
	)
	edit := strings.NewReplacer
	second := edit("call_1", "other", `"hm"`, `""`)
	for name, c := range map[string]struct {
		messages []string
		refusal  string
	}{
		"valid":              {[]string{user, call, result}, ""},
		"no result":          {[]string{user, call, user}, "has no result"},
		"no last result":     {[]string{user, call}, "have no result"},
		"two results":        {[]string{user, call, result, result}, "no call"},
		"repeated id":        {[]string{user, call, result, call, result}, "repeated"},
		"broken arguments":   {[]string{user, edit("{}", "{").Replace(call), result}, "not a JSON object"},
		"lost reasoning":     {[]string{user, edit(`"hm"`, `""`).Replace(call), result}, "reasoning"},
		"half-lost":          {[]string{user, call, result, second.Replace(call), second.Replace(result)}, "reasoning"},
		"empty assistant":    {[]string{user, `{"role":"assistant"}`, user}, "needs content"},
		"result of no words": {[]string{user, call, edit(`,"content":"ok"`, "").Replace(result)}, "content is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			model := New(Obey)
			for _, messages := range []string{user, strings.Join(c.messages, ",")} {
				body := `{"stream":true,"tools":[{"function":{"name":"t"}}],"messages":[` + messages + `]}`
				model.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
			}
			got := model.Requests()[1].Refused
			if !strings.Contains(got, c.refusal) || (got == "") != (c.refusal == "") {
				t.Errorf("refusal = %q, want %q", got, c.refusal)
			}
		})
	}
}
