package chat

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/turnlog/turnlog/agent"
)

const (
	maxStreamBytes = 128 << 20
	maxLineBytes   = 16 << 20
	maxErrorBytes  = 64 << 10

	usualReasoningKey = "reasoning_content"
)

// exchange is one request to the model. It stands between go-openai and the network
// for what that library lacks: size limits, whole errors, Retry-After, and the other name of reasoning.
type exchange struct {
	client       *http.Client
	reasoningKey string

	sent       bool
	status     int
	errorBody  []byte
	isStream   bool
	retryAfter time.Duration
	answer     answer
}

func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	x.sent = true
	if x.reasoningKey != "" && x.reasoningKey != usualReasoningKey {
		if err := renameKey(req, usualReasoningKey, x.reasoningKey); err != nil {
			return nil, err
		}
	}
	resp, err := x.client.Do(req)
	if err != nil {
		return nil, err
	}
	x.status, x.retryAfter = resp.StatusCode, retryAfter(resp.Header.Get("Retry-After"))
	x.isStream = strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if x.status >= http.StatusBadRequest {
		defer resp.Body.Close()
		// A web page is a proxy's, and its words say nothing about the request.
		if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
			x.errorBody, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // The status is enough.
		}
		return nil, errors.New(resp.Status)
	}
	resp.Body = newDataLines(resp.Body)
	return resp, nil
}

// renameKey renames a key with a string value in a JSON body. Text cannot match, as its quotes are escaped.
func renameKey(req *http.Request, from, to string) error {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	body = bytes.ReplaceAll(body, []byte(`,"`+from+`":"`), []byte(`,"`+to+`":"`))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.ContentLength = int64(len(body))
	req.Body, err = req.GetBody()
	return err
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(header); err == nil {
		return time.Until(when)
	}
	return 0
}

// explain turns what ended the exchange into a [refusal] or an [agent.Failure].
func (x *exchange) explain(err error) error {
	switch {
	case x.status >= http.StatusBadRequest:
		return &refusal{status: x.status, words: string(x.errorBody)}
	case isExplained(err):
		return err
	case !x.sent:
		return &agent.Failure{Message: "This model cannot take the request through the Chat Completions API.", Cause: err}
	case x.answer.chunks > 0:
		return &agent.Failure{Message: "The model's answer was cut off.", Cause: err}
	case x.status != 0 && !x.isStream:
		return &agent.Failure{Message: "The model server did not answer with a stream. Check its URL, which usually ends in /v1."}
	}
	return &agent.Failure{Message: "The model server could not be reached.", Cause: connectionError{withoutURL(err)}}
}

// dataLines passes on only a stream's data. go-openai would pile up the comments, and
// would lose an error that follows one or has an unusual shape. It knows errors by
// their first bytes, so a space after the brace leaves them all to [answer.add].
type dataLines struct {
	io.Closer
	lines *bufio.Scanner
	next  bytes.Buffer
}

func newDataLines(body io.ReadCloser) *dataLines {
	lines := bufio.NewScanner(http.MaxBytesReader(nil, body, maxStreamBytes))
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) }) // half a line is no line
	lines.Buffer(nil, maxLineBytes)
	return &dataLines{Closer: body, lines: lines}
}

func (d *dataLines) Read(p []byte) (int, error) {
	for d.next.Len() == 0 {
		if !d.lines.Scan() {
			return 0, cmp.Or(d.lines.Err(), io.EOF)
		}
		if line := d.lines.Bytes(); bytes.HasPrefix(line, []byte("data:")) {
			d.next.Write(bytes.Replace(line, []byte("{"), []byte("{ "), 1))
			d.next.WriteByte('\n')
		}
	}
	return d.next.Read(p)
}
