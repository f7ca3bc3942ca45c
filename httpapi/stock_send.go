package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/stock"
	"github.com/turnlog/turnlog/internal/chats"
	"github.com/turnlog/turnlog/internal/files"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

// maxFilesInMessage bounds the commits of one request.
const maxFilesInMessage = 256

// take does what a request means by its message. known is the session's own with that id, if it has one.
func (p *post) take(known *chats.Input) (err error) {
	send := chats.Send{Message: *p.Message}
	if len(send.Message.Blocks) == 0 {
		send.Message.Blocks = []event.Block{event.Text("")}
	}
	if known != nil {
		send.Known = known.Command
	}
	switch {
	case known == nil:
		if send.Rewind, err = p.turnToReplace(); err != nil {
			return err
		}
	case known.SetAside && p.Intent == stock.Regenerate:
	case known.SetAside:
		return errChatChanged
	case p.Intent == stock.Regenerate && !known.Waiting:
		send.Message, send.Rewind = known.Message, known.Seq
		send.Message.ID = p.Message.ID
	case p.Intent != stock.Edit || p.isSame(send.Message, known.Message):
		return p.replay(p.Translate, stock.Repeated, known)
	case known.Waiting:
		return errTurnRunning
	default:
		send.Rewind = known.Seq
	}
	return p.sendMessage(send)
}

// turnToReplace is 0 unless the URL asks for a rewind: a client that edits by cutting its history looks like one that is out of date.
func (p *post) turnToReplace() (uint64, error) {
	if wanted, err := p.flag(rewindParam.name); !wanted || p.session == uuid.Nil {
		return 0, err
	}
	if p.After == "" {
		return p.sessions.Next(p.session, 0)
	}
	before, err := p.sessions.Find(p.session, p.After)
	if err != nil || before == nil || before.SetAside || before.Waiting {
		return 0, err
	}
	return p.sessions.Next(p.session, before.Seq)
}

// isSame reports whether a message is the one that is stored. A file that cannot be read differs.
func (p *post) isSame(sent, stored event.Message) bool {
	sameBlock := func(a, b event.Block) bool {
		if !files.NamesFile(b) || files.NamesFile(a) {
			return a.Type == b.Type && a.Text == b.Text && a.Source.URL == b.Source.URL && a.File() == b.File()
		}
		content := files.Inline(a)
		file, err := p.handler.files().Find(p.session, b.File())
		if err != nil || file.Size != int64(len(content)) {
			return false
		}
		data, err := p.handler.files().Read(file, file.Size)
		return err == nil && bytes.Equal(data, content)
	}
	sameExtra := func(a, b event.Extra) bool {
		first, _ := event.Marshal(a)
		second, _ := event.Marshal(b)
		return bytes.Equal(first, second)
	}
	return slices.EqualFunc(sent.Blocks, stored.Blocks, sameBlock) && slices.EqualFunc(sent.Extras, stored.Extras, sameExtra)
}

func (p *post) sendMessage(send chats.Send) error {
	if send.Fields, send.Caller = p.Fields, p.caller.Name; len(send.Message.Blocks) == 0 {
		send.Message.Blocks = []event.Block{event.Text("")}
	}
	for _, step := range []func() error{
		func() error { return p.admitMessage(send.Message) }, p.admitTurn, p.create, p.setTools,
		func() error { return p.storeFiles(send.Message.Blocks) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	head, _, err := p.handler.plainReader.State(p.session)
	if err != nil {
		return err
	}
	sub, err := p.subscribe(head.Tip + 1) // first, so that the whole turn is live, with what is transient
	if err != nil {
		return err
	}
	defer sub.Close()
	input, fresh, err := p.sessions.Send(p.request.Context(), p.session, send)
	switch {
	case errors.Is(err, chats.ErrChanged), err == nil && !fresh && p.Intent == stock.Edit && !p.isSame(send.Message, input.Message):
		return errChatChanged // A rival's edit or rewind came first.
	case err != nil:
		return err
	}
	translate := p.Translate
	if p.Request = (stock.Request{}); !fresh {
		sub.Close()
		return p.replay(translate, stock.Repeated, input)
	}
	return p.follow(sub, translate, stock.Started, input)
}

// hasBytes reports whether a block holds a file itself.
func hasBytes(b event.Block) bool { return len(b.Data)+len(b.Source.Data) > 0 }

// admitMessage holds a message, less its files, to the limits of any other body, and its files to those of uploads.
func (p *post) admitMessage(m event.Message) error {
	var count, size int64
	for _, b := range m.Blocks {
		if !hasBytes(b) {
			continue
		}
		content := int64(len(files.Inline(b)))
		if count, size = count+1, size+content+writeBytes; content > p.handler.maxFileBytes() || count > maxFilesInMessage {
			return invalidBody(fmt.Sprintf("a message may have %d files, each of up to %d bytes", maxFilesInMessage, p.handler.maxFileBytes()))
		}
	}
	m.Blocks = slices.DeleteFunc(slices.Clone(m.Blocks), hasBytes)
	encoded, err := event.Marshal(m)
	if limit := p.handler.opts.MaxBodyBytes; err != nil || int64(len(encoded)) > limit {
		return invalidBody(fmt.Sprintf("a message must be at most %d bytes beside its files", limit))
	}
	if err := checkShape(encoded); err != nil {
		return err
	}
	return p.admitUpload(size + int64(len(encoded)))
}

// create makes the chat's session, unless it has one by now. Tools that are refused leave none behind.
func (p *post) create() error {
	if p.session != uuid.Nil {
		return nil
	}
	wanted := registry.NewSession{Agent: p.agentName, Name: p.name}
	var err error
	if wanted.Changes, err = p.toolChanges(nil); err != nil {
		return err
	}
	if err := p.admitSession(&wanted); err != nil {
		return err
	}
	receipt, err := p.handler.editor().Start(p.request.Context(), wanted, p.anyOrigin())
	if errors.Is(err, registry.ErrSessionExists) {
		return p.find(p.name)
	}
	p.session, p.hasStored = receipt.SessionID, err == nil
	return err
}

// anyOrigin has no idempotency key, as a message's id does that job.
func (p *post) anyOrigin() registry.Origin {
	return registry.Origin{Caller: p.caller.Name, Owner: p.caller.Owner}
}

// toolChanges makes the client's tools the session's, if its agent takes any. Some clients list them with every request, even if they have none.
func (p *post) toolChanges(current []event.ClientTool) (none registry.Changes, err error) {
	takes := slices.ContainsFunc(p.handler.editor().Offers(p.agentName), func(o turns.Offer) bool { return o.Name == "tools" })
	if p.Tools == nil || !takes || len(p.Tools) == 0 && !p.caller.maySet(p.agent, "tools") {
		return none, nil
	}
	had, _ := event.Marshal(append([]event.ClientTool{}, current...))
	wanted, err := event.Marshal(p.Tools)
	if err != nil || bytes.Equal(had, wanted) {
		return none, err
	}
	return registry.Changes{Settings: map[string]json.RawMessage{"tools": wanted}}, p.admitUpload(int64(len(wanted)))
}

func (p *post) setTools() error {
	if p.Tools == nil {
		return nil
	}
	session, err := p.handler.plainReader.Session(p.session)
	if err != nil {
		return err
	}
	changes, err := p.toolChanges(session.Settings.Tools)
	if err != nil || changes.Settings == nil {
		return err
	}
	if err := p.admitChanges(changes); err != nil {
		return err
	}
	err = p.handler.editor().Update(p.request.Context(), p.session, changes, p.anyOrigin())
	p.hasStored = p.hasStored || err == nil
	return err
}

// storeFiles has each block that holds a file name it instead.
func (p *post) storeFiles(blocks []event.Block) error {
	for i, b := range blocks {
		if !hasBytes(b) {
			continue
		}
		content := files.Inline(b)
		mediaType, err := mediaTypeOf(b.MediaType, content)
		if err != nil {
			return invalidBody("a file's media type must be like image/png")
		}
		upload := registry.Upload{Name: b.Name, MediaType: mediaType, Content: bytes.NewReader(content)}
		id, _, err := p.handler.registryExtras.(fileSink).AddFile(p.request.Context(), p.session, upload, p.anyOrigin())
		if err != nil {
			return err
		}
		if p.hasStored, b.Data, b.Source.Data = true, nil, nil; b.Type == event.ImageBlock {
			b.Source.FileID = id
		} else {
			b.FileID = id
		}
		blocks[i] = b
	}
	return nil
}
