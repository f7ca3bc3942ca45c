package httpapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/feed"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/piece"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/sse"
)

// beginner is an adapter's way to begin a reply.
type beginner func(*stock.Reply) (stock.Translator, error)

var joinByCause = map[stock.Cause]piece.Join{
	stock.Started: piece.AtStart, stock.Continued: piece.AtAnswer,
	stock.Repeated: piece.AtRest, stock.Stale: piece.AtRest, stock.Watching: piece.AtRest,
}

func (c *chat) subscribe(from uint64) (*sse.Subscription, error) {
	return c.handler.rig.Subscribe(c.request.Context(), c.session, sse.Cursor{Replay: true, From: from})
}

// replay tells the turn of an input that was stored before the request came.
func (c *chat) replay(begin beginner, cause stock.Cause, input *chats.Input) error {
	sub, err := c.subscribe(input.Seq)
	if err != nil {
		return err
	}
	defer sub.Close()
	return c.follow(sub, begin, cause, input)
}

// follow tells an input's turn up to its end or its gates. These clients take a stream that
// closes early for a whole one, so any other end cuts the connection.
func (c *chat) follow(sub *sse.Subscription, begin beginner, cause stock.Cause, input *chats.Input) error {
	if !input.Waiting {
		c.told = input.Seq
	}
	translate, err := c.begin(begin, cause)
	if err != nil {
		return err
	}
	var frames []byte
	var failed error
	var done bool
	follower := piece.Follow(input.Command, joinByCause[cause], func(p *piece.Piece) {
		if p.Kind == piece.Start {
			c.told = p.Turn.Seq
		}
		if failed == nil {
			frames, failed = translate(frames, p)
		}
	})
	var value feed.Value
	err = sub.ServeTranslated(c.call, c.request, func(buf []byte, v feed.Value) ([]byte, error) {
		frames, value = buf, v
		done = follower.Add(&value)
		if buf, frames, value = frames, nil, (feed.Value{}); done {
			return buf, cmp.Or(failed, io.EOF)
		}
		return buf, failed
	})
	if err != nil {
		c.fail(err)
	}
	if (err != nil || !done) && c.request.Method != http.MethodHead {
		panic(http.ErrAbortHandler)
	}
	return nil
}

// tellNothing is the reply about a chat that has no turn.
func (c *chat) tellNothing(begin beginner, cause stock.Cause) error {
	translate, err := c.begin(begin, cause)
	if err != nil {
		return err
	}
	var frames []byte
	for _, p := range []piece.Piece{{Kind: piece.Joined}, {Kind: piece.End, End: &piece.Ending{}}} {
		if frames, err = translate(frames, &p); err != nil {
			return err
		}
	}
	return c.sendInPieces([]string{"text/event-stream"}, func(w io.Writer) error { _, err := w.Write(frames); return err })
}

func (c *chat) begin(begin beginner, cause stock.Cause) (stock.Translator, error) {
	translate, err := begin(c.replyFor(cause))
	if errors.Is(err, stock.ErrAnswered) {
		return nil, errChatChanged
	}
	if strings.Contains(c.route, " /v1/chat/") {
		c.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
	}
	c.release() // The body has been read, and a stream can last long.
	return translate, err
}

func (c *chat) replyFor(cause stock.Cause) *stock.Reply {
	earlier := func(yield func(*piece.Turn, error) bool) {
		defer c.release()
		turns, err := c.turnsBefore(c.told)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, turn := range slices.Backward(turns) {
			if !yield(turn, nil) {
				return
			}
		}
	}
	return &stock.Reply{Cause: cause, Session: c.session, Earlier: earlier, URL: c.urlOf}
}

// turnsBefore reads turns, the newest first, as far as the memory budget allows.
func (c *chat) turnsBefore(before uint64) (turns []*piece.Turn, err error) {
	if c.session == uuid.Nil {
		return nil, nil
	}
	size := 0
	for turn, err := range c.histories.Replay(c.session, before) {
		if err != nil {
			return nil, err
		}
		if size += turn.Size(); size > smallBytes {
			if err := c.hold(size); err != nil {
				return nil, err
			}
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

// postponed yields the messages that wait with no turn open, as far as the memory budget allows.
func (c *chat) postponed(yield func(*event.Message, error) bool) {
	if c.session == uuid.Nil {
		return
	}
	defer c.release()
	size := 0
	for input, err := range c.histories.Postponed(c.session) {
		if err == nil {
			if size += (&piece.Turn{Input: *input}).Size(); size > smallBytes {
				err = c.hold(size)
			}
		}
		if !yield(input, err) {
			return
		}
	}
}

// urlOf is empty for a file that is lost.
func (c *chat) urlOf(b event.Block) string {
	if !files.NamesFile(b) {
		return cmp.Or(b.Source.URL, "data:"+b.MediaType+";base64,"+base64.StdEncoding.EncodeToString(files.Inline(b)))
	}
	link, err := c.handler.files().Link(c.session, b.File(), c.linkExpiry())
	if err != nil {
		return ""
	}
	return c.baseURL() + "/v1/files/" + link
}

// baseURL is the handler's address as the client has it, since a page of another origin can do nothing with a path.
// It goes only to that client, so the headers of a proxy need no trust.
func (c *call) baseURL() string {
	r := c.request
	forwarded := func(header string) string {
		first, _, _ := strings.Cut(r.Header.Get(header), ",")
		return strings.TrimSpace(first)
	}
	base := url.URL{Scheme: "http", Host: cmp.Or(forwarded("X-Forwarded-Host"), r.Host), Path: strings.TrimSuffix(forwarded("X-Forwarded-Prefix"), "/")}
	if r.TLS != nil || strings.EqualFold(forwarded("X-Forwarded-Proto"), "https") {
		base.Scheme = "https"
	}
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil {
		if mount, isBelow := strings.CutSuffix(asked.Path, r.URL.Path); isBelow {
			base.Path += mount
		}
	}
	return base.String()
}
