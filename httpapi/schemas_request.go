package httpapi

import (
	"reflect"

	"github.com/turnlog/turnlog/httpapi/internal/markdown"
	"github.com/turnlog/turnlog/internal/openapi"
	"github.com/turnlog/turnlog/journal/event"
)

// base64Pattern is there because validators do not check contentEncoding.
const base64Pattern = `^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`

// nameRequests names a struct before those that it embeds, which cannot be references.
func (s *schemaSet) nameRequests() {
	s.named["InputBlock"] = inputBlockSchema()
	s.nameSettingChanges()
	for _, strict := range []*schema{name[forkRequest](s, "ForkRequest"), name[rewindRequest](s, "RewindRequest")} {
		strict.Properties["turn_id"].Format, strict.Properties["blocks"].Items = "uuid", openapi.Ref("InputBlock")
		openapi.NullIsAbsent(strict)
	}
	create, input := name[createRequest](s, "CreateRequest"), name[inputRequest](s, "InputRequest")
	create.Properties["blocks"].Items = openapi.Ref("InputBlock")
	input.Properties["blocks"].Items, input.Properties["blocks"].MinItems = openapi.Ref("InputBlock"), new(1)

	answer := name[event.GateResponse](s, "GateAnswer")
	answer.Properties["action"] = openapi.Enum(event.ActionApprove, event.ActionApproveAlways, event.ActionDeny, event.ActionAnswer, event.ActionResult)
	answer.Properties["values"].Description = "For the action answer: the text or the option, as a string under the key answer. " +
		"For an approval for good: as command, a pattern that it is to cover in place of the whole tool. " +
		"For Deny: a reason, if the model is to be told one. For result: a client tool's output and, if it failed, is_error."

	render := name[markdownRequest](s, "MarkdownRequest")
	render.Properties["texts"].MaxItems = new(markdown.MaxTexts)
	openapi.OrNull(render.Properties["texts"].Items)

	for _, request := range []*schema{create, input, answer, render, name[diffRequest](s, "DiffRequest"), name[loginRequest](s, "LoginRequest")} {
		lenient(request)
	}
	openapi.NullIsAbsent(name[updateRequest](s, "UpdateRequest"))

	token := name[tokenRequest](s, "TokenRequest").Properties
	token["name"].Pattern, token["owner"].MinLength, token["owner"].Pattern = tokenName.String(), new(1), `^[^\x00]+$`
	token["expires_in"].Minimum, token["expires_in"].Maximum = new(1.0), new(float64(maxTokenSeconds))
}

func (s *schemaSet) nameSettingChanges() {
	settings := openapi.NullIsAbsent(s.of(reflect.TypeFor[event.Settings]()))
	settings.Description = "What a session asks of its agent, from its next turn on. GET /v1/agents lists those that each takes. Null removes one."
	for name, about := range map[string]string{
		"instructions": "Up to 64 KiB, which follow the agent's system prompt.",
		"dir":          "The folder to work in, under one of the agent's dirs.",
		"base":         "The branch, tag or commit that the session's worktree starts from. Without it, HEAD.",
		"temperature":  "From 0 to 2.",
		"tools":        "Up to 128 tools that the client runs. A call of one opens a gate of the kind " + event.ClientToolGate + ".",
	} {
		settings.Properties[name].Description = about
	}
	s.named["SettingChanges"], s.special[reflect.TypeFor[settingChanges]()] = settings, openapi.Ref("SettingChanges")
}

// lenient says that an object's unknown keys are dropped, and that null is as good as leaving a field out.
func lenient(object *schema) *schema { return openapi.Open(openapi.NullIsAbsent(object)) }

// inputBlockSchema describes what parseBlock takes.
func inputBlockSchema() *schema {
	type properties = map[string]*schema
	text := func() *schema { return &schema{Type: "string"} }
	data := func() *schema { // As in encoding/json, bytes may also be a list of numbers.
		octet := &schema{Types: []string{"null", "integer"}, Minimum: new(0.0), Maximum: new(255.0)}
		return &schema{Types: []string{"null", "string", "array"}, ContentEncoding: "base64", Pattern: base64Pattern, Items: octet}
	}
	has := func(field string, minLength int) *schema {
		present := &schema{Types: []string{"string", "array"}, MinLength: &minLength, MinItems: &minLength}
		return &schema{Required: []string{field}, Properties: properties{field: present}}
	}
	block := func(t event.BlockType, fields properties, required ...string) *schema {
		fields["type"] = openapi.Const(t)
		return lenient(&schema{Title: string(t), Type: "object", Properties: fields, Required: append(required, "type")})
	}

	file := func() *schema {
		return &schema{Type: "string", Format: "uuid", Description: "A file that was uploaded to the session, in place of any other content."}
	}

	source := &schema{Type: "object", Properties: properties{"data": data(), "url": text(), "file_id": file()}}
	source.AnyOf = []*schema{has("data", 1), has("url", 1), has("file_id", 1)}
	audio := block(event.AudioBlock, properties{"media_type": text(), "data": data(), "file_id": file()})
	audio.AnyOf = []*schema{has("data", 1), has("file_id", 1)}
	document := block(event.DocumentBlock, properties{"media_type": text(), "name": text(), "text": text(), "data": data(), "file_id": file()})
	document.AnyOf = []*schema{has("text", 0), has("data", 0), has("file_id", 1)}
	return &schema{
		Description: "A piece of a user's input. Keys match in any case, and MediaType means media_type, so a Block can be sent back as it came. " +
			"If media_type or name is absent, an unknown key that holds a string is refused as a misspelling.",
		OneOf: []*schema{
			block(event.TextBlock, properties{"text": text()}, "text"),
			block(event.ImageBlock, properties{"media_type": text(), "source": source}, "source"),
			audio, document,
		},
	}
}
