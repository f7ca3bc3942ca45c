package fakemodel

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAnthropicHistoriesAreHeldToTheSameRules(t *testing.T) {
	const (
		user   = `{"role":"user","content":"/think hm\n/call t {}"}`
		call   = `{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"signed-2"},{"type":"tool_use","id":"call_1","name":"t","input":{}}]}`
		result = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"call_1","content":"ok"}]}`
	)
	for refusal, messages := range map[string][]string{
		"":              {user, call, result},
		"has no result": {user, call, user},
		"signature":     {user, strings.Replace(call, "signed-2", "forged", 1), result},
	} {
		model, reply := New(Obey), httptest.NewRecorder()
		body := `{"stream":true,"tools":[{"name":"t"}],"messages":[` + strings.Join(messages, ",") + `]}`
		model.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(body)))
		got := model.Requests()[0].Refused
		if !strings.Contains(got, refusal) || (got == "") != (refusal == "") || strings.Contains(reply.Body.String(), "event: message_stop") != (refusal == "") {
			t.Errorf("refusal = %q, want %q; the reply is %s", got, refusal, reply.Body)
		}
	}
}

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
