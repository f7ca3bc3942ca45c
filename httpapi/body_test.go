package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

func TestBodiesAsPeopleWriteThem(t *testing.T) {
	const want = `[{"Text":"hi","type":"text"},{"MediaType":"image/png","Source":{"URL":"","Data":"aGk="},"type":"image"}]`
	const clean = `{"blocks":` + want + `}`
	s := start(t, setup{})
	for _, body := range []string{
		clean, "\ufeff" + clean, "\r\n\t" + strings.ReplaceAll(clean, ",", ",\r\n") + "\r\n\r\n",
		`{"BLOCKS":[{"TYPE":"text","text":"no","TEXT":"hi","extra":1},{"type":"image","media_type":"image/png","source":{"data":"aGk="}}]}`,
	} {
		of := s.create("")
		s.do(of.post("/input"), body, "Content-Type", "application/x-www-form-urlencoded").is(200)
		contains(t, s.do(of.get("/journal"), "").body, want)
	}
}

func TestBadBodiesNameTheRule(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	nested := func(depth int) string {
		return `{"blocks":[{"type":"text","text":""}],"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for body, want := range map[string]string{
		`[]`:                                     "the body must be a JSON object",
		`{} x`:                                   "the body must be one JSON object; it goes wrong at byte 4",
		`{"blocks":{}}`:                          "blocks must be an array of objects",
		`{"blocks":["a"]}`:                       "blocks must be an array of objects",
		`{"blocks":[null]}`:                      "blocks must be an array of objects",
		`{"blocks":[{"type":"Text"}]}`:           "blocks[0]: type must be text, image, audio or document",
		`{"blocks":[{"type":"tool_use"}]}`:       "blocks[0]: type must be text, image, audio or document",
		"\xff\xfe{\x00}\x00":                     "the body must be UTF-8",
		nested(65):                               "the body must be nested at most 64 deep",
		strings.Repeat("[", 1<<20):               "the body must be nested at most 64 deep",
		`[` + strings.Repeat("0,", 10000) + `0]`: "the body must hold at most 10000 values",
	} {
		equal(t, "message", s.do(of.post("/input"), body).fails(400, "invalid_body").Message, want)
		s.do("POST /v1/sessions", body).fails(400, "invalid_body")
	}
	s.do(of.post("/input"), nested(64)).is(200)
	s.do(of.post("/input"), say(strings.Repeat(`[{,"\`, 20_000))).is(200)
}

func depthOf(v any) (depth int) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			depth = max(depth, depthOf(item))
		}
	case map[string]any:
		for _, item := range v {
			depth = max(depth, depthOf(item))
		}
	default:
		return 0
	}
	return depth + 1
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		say(`a\"[`), "\ufeff{}", `{"action":"answer","values":{"answer":[[1e999]]}}`, `{"blocks":[{"type":"audio","Data":"aGk="}]}`,
		`{"blocks":[{"type":"image","source":{"url":"u","data":null}},{"type":"document","text":"","filename":"n"}]}`,
		strings.Repeat("[", 64) + `"\\"` + strings.Repeat("]", 64), strings.Repeat(`{"a":`, 65) + "1" + strings.Repeat("}", 65),
	} {
		f.Add([]byte(seed))
	}
	fixedWords := regexp.MustCompile(`^(the body|agent|action|values|blocks(\[\d+\]: [\w. ]+)?) (must|is) [\w ,;-]+("[\w-]{1,32}" is not a field of this block)?$`)
	f.Fuzz(func(t *testing.T, body []byte) {
		blocks, blocksErr := parseInput(body, new(createRequest))
		for _, err := range []error{blocksErr, decode(body, new(event.GateResponse))} {
			if err != nil && (failureOf(err).Code != "invalid_body" || !fixedWords.MatchString(err.Error())) {
				t.Fatalf("the refusal is %+v", failureOf(err))
			}
		}
		if blocksErr == nil && len(blocks) > 0 { // What the server writes, it takes back unchanged.
			written, err := event.Marshal(inputRequest{blocks})
			must(t, err)
			again, err := parseInput(written, nil)
			if err == nil || !strings.Contains(err.Error(), "values") {
				must(t, err)
				rewritten, _ := event.Marshal(inputRequest{again})
				equal(t, "blocks", string(rewritten), string(written))
			}
		}
		var value any
		if json.Unmarshal(body, &value) == nil && depthOf(value) > maxDepth && checkShape(body) == nil {
			t.Fatal("a body that is too deep passed")
		}
		if plain, err := json.Marshal(value); err == nil && depthOf(value) <= maxDepth && len(plain) < maxValues {
			must(t, checkShape(plain))
		}
	})
}

func FuzzParameters(f *testing.F) {
	f.Add("0b54b2f4-7e0c-4f0e-9a53-9d2b0c7f1a11", "from_journal_seq=1&limit=1000&skip=0", "")
	f.Add("{0B54B2F47E0C4F0E9A539D2B0C7F1A11}", "limit=+1&skip=-0", "18446744073709551614")
	uuidForm := regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	f.Fuzz(func(t *testing.T, sid, query, lastID string) {
		_, idErr := parseID("sid", sid)
		equal(t, "the id is taken", idErr == nil, uuidForm.MatchString(sid))

		c := &call{request: &http.Request{URL: &url.URL{RawQuery: query}, Header: http.Header{}}}
		c.request.Header.Set(lastEventIDParam.name, lastID)
		urlErr := c.parseURL()
		limit, limitErr := c.limit()
		skip, skipErr := c.skip()
		cursor, _, cursorErr := c.cursor()
		for _, err := range []error{idErr, urlErr, limitErr, skipErr, cursorErr} {
			equal(t, "typed", err == nil || errors.As(err, new(InvalidParamError)), true)
		}
		equal(t, "in range", (limitErr != nil || (limit >= 1 && limit <= maxLimit)) && skip >= 0, true)
		if last, _ := strconv.ParseUint(lastID, 10, 64); cursorErr == nil && lastID != "" {
			equal(t, "resumes after the last id", cursor.Replay && cursor.From > last && cursor.From-1 == last, true)
		}
	})
}
