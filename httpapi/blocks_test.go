package httpapi

import (
	"encoding/json"
	"testing"

	"github.com/turnlog/turnlog/journal/event"
)

func TestBadBlocksNameTheField(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	before := s.do(of.get("/journal"), "").body
	const not = " is not a field of this block"
	for block, want := range map[string]string{
		`{"typ":"text","text":"hi"}`:         "type must be text, image, audio or document",
		`{"type":null,"text":"hi"}`:          "type must be text, image, audio or document",
		`{"type":1}`:                         "type must be a string",
		`{"type":"text","txt":"hi"}`:         `text must be a string; "txt"` + not,
		`{"type":"text","text":null}`:        "text must be a string",
		`{"type":"text","text":4711}`:        "text must be a string",
		`{"type":"text"}`:                    "text must be a string",
		`{"type":"text","my private":"key"}`: "text must be a string",

		`{"type":"image"}`:                                         "source must be an object",
		`{"type":"image","source":null}`:                           "source must be an object",
		`{"type":"image","source":"aGk="}`:                         "source must be an object",
		`{"type":"image","data":"aGk="}`:                           `source must be an object; "data"` + not,
		`{"type":"image","source":{"dta":"aGk="}}`:                 `source must have data or a url; "dta"` + not,
		`{"type":"image","source":{"url":null,"data":null}}`:       "source must have data or a url",
		`{"type":"image","source":{"data":"?"}}`:                   "source.data must be a string of standard base64",
		`{"type":"image","source":{"url":1}}`:                      "source.url must be a string",
		`{"type":"image","media_type":1,"source":{"data":"aGk="}}`: "media_type must be a string",

		`{"type":"audio","dat":"aGk="}`: `data must be a base64 string that is not empty; "dat"` + not,
		`{"type":"audio","data":null}`:  "data must be a base64 string that is not empty",
		`{"type":"audio","data":1}`:     "data must be a string of standard base64",

		`{"type":"document","content":"hi"}`:          `text or data must be a string; "content"` + not,
		`{"type":"document","text":null,"data":null}`: "text or data must be a string",
	} {
		for _, request := range []string{of.post("/input"), "POST /v1/sessions"} {
			refusal := s.do(request, `{"blocks":[{"type":"text","text":"good"},`+block+`]}`).fails(400, "invalid_body")
			equal(t, block, refusal.Message, "blocks[1]: "+want)
		}
	}
	equal(t, "the journal", s.do(of.get("/journal"), "").body, before)
}

func TestWholeBlocksAreReadAsTheDecoderReadsThem(t *testing.T) {
	for _, block := range []string{
		`{"type":"text","text":""}`,
		`{"type":"text","text":"日本語 \"\ud83d\udc0e\"\n","cache_control":{"type":"ephemeral"},"id":"1"}`,
		`{ "t\u0079pe" : "text" , "text" : "a" , "TEXT" : "b" }`,
		`{"type":"image","source":{"url":"https://pictures.example/a.png"},"detail":"high"}`,
		`{"type":"image","source":{"type":"base64","data":"\/\/8=\n"}}`,
		`{"MediaType":"image/png","Source":{"URL":"u","Data":null},"type":"image"}`,
		`{"type":"audio","data":[104,105],"media_type":null}`,
		`{"Data":null,"MediaType":"","Name":"","Text":"","type":"document"}`,
		`{"type":"document","data":"","text":null,"name":null,"cache_control":{}}`,
		`{"type":"image","mime":"a/b","source":{"data":"aGk="}}`,
		`{"type":"audio","data":"aGk=","mimeType":"a/b"}`,
		`{"type":"document","text":"hi","name":"n","media-type":"a/b"}`,
		`{"type":"document","text":"hi","filename":"n","media_type":"a/b"}`,
	} {
		var want event.Block
		must(t, json.Unmarshal([]byte(block), &want))
		got, err := parseInput([]byte(`{"blocks":[`+block+`]}`), nil)
		must(t, err)
		gotJSON, _ := event.Marshal(got[0])
		wantJSON, _ := event.Marshal(want)
		equal(t, block, string(gotJSON), string(wantJSON))
	}
}
