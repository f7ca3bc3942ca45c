package relay

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/turnlog/turnlog/internal/openapi"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

type object = openapi.Object

// OpenAPI returns the "paths" and "components" of an OpenAPI 3.1 document for the routes under [Prefix].
// The components' names start with Relay.
func OpenAPI() []byte {
	doc := document{paths: object{}, schemas: object{"RelayError": errorSchema()}}
	for path, ops := range routes() {
		item := object{}
		for method, ops := range newEndpoint(ops).byMethod {
			item[strings.ToLower(method)] = doc.describe(ops)
		}
		doc.paths[Prefix+path] = item
	}
	doc.paths[Prefix+eventsRoute.path] = object{"get": describeEvents()}
	doc.paths[Prefix+"mcp"] = object{"post": describeMCP()}

	data, _ := json.Marshal(object{"paths": doc.paths, "components": object{ // It is made of strings and schemas.
		"schemas": doc.schemas,
		"securitySchemes": object{
			"RelayToken": object{"type": "http", "scheme": "bearer", "description": "A token for one role in one relay, from redeem."},
			"RelayOwner": object{"type": "http", "scheme": "bearer", "description": "The server's own token. Not needed if it has none."},
		},
	}})
	return data
}

type document struct{ paths, schemas object }

// describe tells of the operations of one route. There are several only where the body picks one.
func (d document) describe(ops []*operation) object {
	op := ops[0]
	var inputs, outputs, creations []any
	for _, op := range ops {
		inputs = append(inputs, op.bodySchema())
		output := d.reply(op.output)
		if !slices.ContainsFunc(outputs, func(known any) bool { return reflect.DeepEqual(known, output) }) {
			outputs = append(outputs, output)
		}
		if op.creates {
			creations = []any{output}
		}
	}
	responses := object{"200": openapi.Response("Done.", anyOf(outputs)), "default": refusalResponse}
	if creations != nil {
		responses["201"] = openapi.Response("Created.", anyOf(creations))
	}
	described := object{
		"operationId": "relay_" + string(op.name), "description": op.about, "tags": []string{"relay"},
		"parameters": op.parameters(), "security": security(op.audience), "responses": responses,
	}
	if len(ops) > 1 {
		described["operationId"], described["description"] = "relay_moderate", "The moderator's operations."
	}
	if op.method == http.MethodPost {
		described["requestBody"] = object{"required": len(op.bodySchema().Required) > 0, "content": openapi.JSON(anyOf(inputs))}
	}
	return described
}

func (op *operation) bodySchema() *openapi.Schema {
	schema := schemaOf(op.input)
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return slices.Contains(op.pathFields(), name) })
	if op.input == reflect.TypeFor[verifyRequest]() {
		faulty := &openapi.Schema{Description: "Anything else is taken too, and the reply says what is wrong with it."}
		schema.Properties["contract"] = &openapi.Schema{AnyOf: []*openapi.Schema{schema.Properties["contract"], faulty}}
	}
	if op.dispatch != "" {
		schema.Description, schema.Properties["operation"] = op.about, openapi.Enum(op.dispatch)
		schema.Required = append(schema.Required, "operation")
	}
	return openapi.NullIsAbsent(schema)
}

func (op *operation) parameters() []object {
	parameters := openapi.PathParameters(op.path, "relay_id")
	if op.method == http.MethodGet {
		fields := withoutNulls(schemaOf(op.input)).Properties
		for _, name := range op.queryFields() {
			parameters = append(parameters, object{"name": name, "in": "query", "schema": fields[name]})
		}
	}
	return parameters
}

// reply adds the schema of a successful reply to the components, and refers to it. Replies may gain fields.
func (d document) reply(t reflect.Type) *openapi.Schema {
	name := strings.TrimPrefix(t.Name(), "relay")
	name = "Relay" + strings.ToUpper(name[:1]) + name[1:]
	schema := schemaOf(t)
	schema.Properties["ok"] = openapi.Const(true)
	schema.Required = append(schema.Required, "ok")
	d.schemas[name] = openapi.Open(schema)
	return openapi.Ref(name)
}

// refusalFields describes a refusal. Its code says which of the optional fields it has.
type refusalFields struct {
	OK                bool            `json:"ok"`
	Error             rules.Code      `json:"error"`
	Message           string          `json:"message"`
	Status            rules.Status    `json:"status,omitzero"`
	Role              string          `json:"role,omitzero"`
	TurnHolder        string          `json:"turn_holder,omitzero"`
	CurrentRevisionID *string         `json:"current_revision_id,omitzero"`
	CurrentVersion    int             `json:"current_version,omitzero"`
	Errors            []rules.Problem `json:"errors,omitzero"`
	OpenBlockers      int             `json:"open_blockers,omitzero"`
	ExpectedSHA256    string          `json:"expected_sha256,omitzero"`
	Defects           []rules.Defect  `json:"defects,omitzero"`
	RetryAfterSeconds int             `json:"retry_after_seconds,omitzero"`
}

func errorSchema() *openapi.Schema {
	schema := schemaOf(reflect.TypeFor[refusalFields]())
	schema.Properties["ok"] = openapi.Const(false)
	schema.Properties["error"] = openapi.Enum(slices.Sorted(maps.Keys(httpStatus))...)
	return schema
}

var refusalResponse = openapi.Response("Refused. Nothing was stored.", openapi.Ref("RelayError"))

func describeEvents() object {
	cursor := object{"type": "integer", "minimum": 0}
	return object{
		"operationId": "relay_stream_events", "tags": []string{"relay"}, "security": security(eventsRoute.audience),
		"description": "Follow the relay's events. With a cursor, the stored ones come first.",
		"parameters": append(eventsRoute.parameters(),
			object{"name": "from_journal_seq", "in": "query", "schema": cursor},
			object{"name": "Last-Event-ID", "in": "header", "schema": cursor}),
		"responses": object{
			"200":     object{"description": "Server-sent events.", "content": object{"text/event-stream": object{"schema": object{"type": "string"}}}},
			"default": refusalResponse,
		},
	}
}

func describeMCP() object {
	message := object{"type": "object", "required": []string{"jsonrpc"}, "properties": object{"jsonrpc": openapi.Const("2.0")}}
	return object{
		"operationId": "relay_mcp", "tags": []string{"relay"}, "security": security(rules.ForParticipants),
		"description": "The same operations as MCP tools: stateless streamable HTTP, one JSON-RPC message a request.",
		"requestBody": object{"required": true, "content": openapi.JSON(message)},
		"responses": object{
			"200": openapi.Response("A JSON-RPC response.", message),
			"202": object{"description": "A notification was taken."},
			"default": object{
				"description": "A JSON-RPC error, with the REST code in error.data.error; or text, if the request breaks MCP's own rules.",
				"content":     object{"application/json": object{"schema": message}, "text/plain": object{"schema": object{"type": "string"}}},
			},
		},
	}
}

func security(audience rules.Audience) []object {
	schemes := []object{}
	if audience == rules.ForAnyone {
		return schemes
	}
	if audience&rules.ForOwner != 0 {
		schemes = append(schemes, object{"RelayOwner": []string{}})
	}
	if audience != rules.ForOwner {
		schemes = append(schemes, object{"RelayToken": []string{}})
	}
	return schemes
}

func anyOf(schemas []any) any {
	if len(schemas) == 1 {
		return schemas[0]
	}
	return object{"anyOf": schemas}
}
