package httpapi

import (
	"net/http"
	"slices"

	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/registry"
)

type agentList struct {
	Agents []agentRow `json:"agents"`
}

type agentRow struct {
	registry.Agent
	Settings []turns.Offer `json:"settings,omitempty" jsonschema:"Those that the caller may give the agent's sessions. One without choices takes any value."`
	Files    *fileOffer    `json:"files,omitzero" jsonschema:"Absent if the agent takes no files."`

	StaffApproves bool `json:"staff_approves,omitzero" jsonschema:"The caller is an end user, who can deny the agent's tools but not approve them."`
}

type fileOffer struct {
	Kinds    []string `json:"kinds" jsonschema:"Of image, audio, text (a document in UTF-8) and binary (any other document)."`
	MaxBytes int64    `json:"max_bytes"`
}

// fileSamples has a file of each kind, to ask an agent about.
var fileSamples = []struct {
	kind  string
	block event.Block
}{
	{"image", event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: []byte("\x89PNG\r\n\x1a\n")}}},
	{"audio", event.Block{Type: event.AudioBlock, MediaType: "audio/mpeg", Data: []byte("ID3")}},
	{"text", event.Block{Type: event.DocumentBlock, MediaType: "text/plain", Name: "a.txt", Text: "a"}},
	{"binary", event.Block{Type: event.DocumentBlock, MediaType: "application/pdf", Name: "a.pdf", Data: []byte("%PDF-\xff")}},
}

func (h *Handler) filesFor(a registry.Agent) *fileOffer {
	accepter, choosy := a.Agent.(interface{ Accepts(event.Block) bool })
	var kinds []string
	for _, sample := range fileSamples {
		if choosy && accepter.Accepts(sample.block) {
			kinds = append(kinds, sample.kind)
		}
	}
	if _, uploads := h.registryExtras.(fileSink); !uploads || kinds == nil {
		return nil
	}
	return &fileOffer{kinds, h.maxFileBytes()}
}

func (h *Handler) agents(c *call) error {
	rows := []agentRow{}
	if h.registryExtras == nil {
		return c.reply(http.StatusOK, agentList{rows})
	}
	for _, a := range h.registryExtras.Agents() {
		if !c.caller.mayUse(a) {
			continue
		}
		row := agentRow{Agent: a, Files: h.filesFor(a), StaffApproves: c.caller.EndUser && a.Owners.StaffApproves}
		if editor := h.editor(); editor != nil {
			row.Settings = slices.DeleteFunc(slices.Clone(editor.Offers(a.Name)), func(o turns.Offer) bool { return !c.caller.maySet(a, o.Name) })
		}
		rows = append(rows, row)
	}
	return c.reply(http.StatusOK, agentList{rows})
}
