package httpapi

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/httpapi/internal/tokens"
	"github.com/turnlog/turnlog/internal/openapi"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

type schema = openapi.Schema

// schemaSet makes the document's schemas from Go types.
type schemaSet struct {
	named   map[string]*schema       // the document's components
	special map[reflect.Type]*schema // references to those, and the types whose JSON does not follow from their fields
}

func (s *schemaSet) of(t reflect.Type) *schema {
	return openapi.WithoutNulls(openapi.Infer(t, s.special))
}

// requires reports whether a body of the type t has a required field.
func (s *schemaSet) requires(t reflect.Type) bool {
	body := s.of(t)
	if _, name, isRef := strings.Cut(body.Ref, "/schemas/"); isRef {
		body = s.named[name]
	}
	return len(body.Required) > 0
}

// name makes T's schema a component, which the caller may then refine. Types that are inferred later refer to it.
func name[T any](s *schemaSet, component string) *schema {
	t := reflect.TypeFor[T]()
	s.named[component] = s.of(t)
	s.special[t] = openapi.Ref(component)
	return s.named[component]
}

func newSchemaSet() *schemaSet {
	s := &schemaSet{named: map[string]*schema{}, special: map[reflect.Type]*schema{
		reflect.TypeFor[uuid.UUID]():       {Type: "string", Format: "uuid"},
		reflect.TypeFor[given]():           {Type: "string", Format: "uuid"},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[[]byte]():          {AnyOf: []*schema{{Type: "string", ContentEncoding: "base64"}, {Type: "null"}}},
		reflect.TypeFor[json.RawMessage](): {Description: "Any JSON."},
		reflect.TypeFor[event.Reason]():    {Types: []string{"string", "integer"}},
		reflect.TypeFor[reader.Phase]():    openapi.Enum(reader.Idle, reader.Running, reader.WaitingOnGate, reader.Failed, reader.Interrupted),
		reflect.TypeFor[Scope]():           openapi.Enum(scopes...),
	}}
	name[uuid.UUID](s, "ID")
	name[reader.Phase](s, "State")
	name[Scope](s, "Scope")
	s.nameEvents()
	s.nameReplies()
	s.nameRequests()
	return s
}

// nameEvents leaves events and their parts open, as they gain fields.
func (s *schemaSet) nameEvents() {
	name[event.ImageSource](s, "ImageSource").Required = nil
	block := openapi.Open(name[event.Block](s, "Block"))
	block.Required, block.Description = []string{"type"}, "A piece of a message, as the server writes it. Its type decides its other fields."
	block.Properties["type"] = openapi.Enum(event.TextBlock, event.ImageBlock, event.AudioBlock, event.DocumentBlock, event.ThinkingBlock, event.ToolUseBlock)

	message := openapi.Open(name[event.Message](s, "Message")).Properties
	message["role"] = openapi.Enum(event.RoleUser, event.RoleAssistant, event.RoleTool)
	message["blocks"].Description = "Empty in the user message of a follow-up turn."
	message["kept"].Description = "On an assistant message: opaque data that a model's provider wants back. Clients ignore it."

	name[event.GateField](s, "GateField").Properties["kind"] = openapi.Enum("text", "select")
	openapi.Open(name[event.Gate](s, "Gate")).Properties["kind"] = openapi.Enum(event.PermissionGate, event.AskUserGate, event.ClientToolGate)

	enduring := openapi.Open(name[event.Event](s, "Event"))
	enduring.Description = "An enduring event. Its type decides its other fields; skip types that you do not know."
	enduring.Properties["v"] = openapi.Const(1)
	enduring.Properties["cause"].Description = "The input that the event is about. " +
		"The TurnStarted of a follow-up turn, which is work that an agent did on its own after its answer, has none."
	name[reader.Entry](s, "Entry").Properties["event"] = openapi.Ref("Event")

	openapi.Open(name[event.Ephemeral](s, "Ephemeral")).Properties["kind"] = openapi.Enum(
		event.TokenDelta, event.ToolCallStarted, event.ToolCallCompleted, event.InputWaiting)
}

// nameReplies names a struct before those that it embeds, which cannot be references.
func (s *schemaSet) nameReplies() {
	name[liveOverview](s, "Overview")
	name[reader.Row](s, "Summary")
	name[reader.Status](s, "Status")
	name[view.Turn](s, "Turn").Properties["state"] = openapi.Enum(
		view.TurnRunning, view.TurnWaitingOnGate, view.TurnDone, view.TurnFailed, view.TurnInterrupted)
	name[sessionName](s, "Session")
	name[login](s, "Login")
	name[health](s, "Health").Properties["status"] = openapi.Const("ok")
	name[agentRow](s, "Agent").Properties["warning"].Description = "For whoever chooses the agent: it may run tools without asking."
	name[newToken](s, "NewToken").Properties["scope"] = openapi.Ref("Scope")
	name[tokens.Grant](s, "Token").Properties["scope"] = openapi.Ref("Scope")

	protocol := name[capabilities](s, "Capabilities").Properties
	protocol["protocol"], protocol["version"] = openapi.Const(protocolName), openapi.Const(protocolVersion)
	name[errorReply](s, "Error").Properties["error"].Properties["code"] = openapi.Enum(errorCodes...)
}
