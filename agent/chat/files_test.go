package chat

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent/internal/fakemodel"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

func (r *rig) upload(name, mediaType string, content []byte) uuid.UUID {
	r.Helper()
	id, _, err := r.registry.AddFile(r.Context(), r.session, registry.Upload{Name: name, MediaType: mediaType, Content: bytes.NewReader(content)}, registry.Origin{})
	r.must(err)
	return id
}

func TestAPhonesPhotoReachesTheModelAsItCame(t *testing.T) {
	jpeg := make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(jpeg)
	copy(jpeg, "\xff\xd8\xff")
	want := base64.StdEncoding.EncodeToString(jpeg) + `"`
	for _, api := range allAPIs {
		t.Run(string(api), func(t *testing.T) {
			p := newProvider(t, always(saysOK[api]))
			r := newSerialRig(t, nil, Options{URL: p.url, API: api})
			r.say("look", event.Block{Type: event.ImageBlock, Source: event.ImageSource{FileID: r.upload("IMG_1.jpg", "image/jpeg", jpeg)}})
			equal(t, "the photo is sent", strings.Contains(p.last().body, want), true)
			contains(t, "request", p.last().body, "image/jpeg")
			equal(t, "notices", r.notices(), "")
			equal(t, "all memory is given back", r.agent.memory.TryAcquire(maxHeldBytes), true)
			r.agent.memory.Release(maxHeldBytes)

			r.say("next")
			contains(t, "the next request", p.last().body, lostImageNote)
		})
	}
}

func TestUploadedDocuments(t *testing.T) {
	r := newRig(t, fakemodel.Obey, Options{MaxRequestBytes: 100_000})
	document := func(mediaType, content string) event.Block {
		return event.Block{Type: event.DocumentBlock, FileID: r.upload("notes", mediaType, []byte(content))}
	}
	r.say("read", document("text/plain", "牛乳"))
	r.fork(1)
	contains(t, "a fork's answer", r.say("/history"), "read\n\n[Document \"notes\"]\n牛乳")

	for name, block := range map[string]event.Block{
		"a PDF": document("application/pdf", "%PDF-1.7"), "too much text": document("text/plain", strings.Repeat("x", 100_001)),
	} {
		_, err := r.registry.Submit(t.Context(), r.session, []event.Block{block}, registry.Origin{})
		equal(t, name+" is refused", err != nil, true)
	}
}
