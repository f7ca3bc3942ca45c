package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/turnlog/turnlog/internal/openapi"
	"github.com/turnlog/turnlog/journal/event"
)

type object = openapi.Object

// body describes the body of a request or a reply. The zero value is none.
type body struct {
	about      string
	json       reflect.Type
	mediaTypes []string // if it is not JSON
	headers    object   // of a reply
}

func jsonOf[T any](about string) body { return body{about: about, json: reflect.TypeFor[T]()} }

func raw(about string, mediaTypes ...string) body { return body{about: about, mediaTypes: mediaTypes} }

func (b body) withHeader(name, about string) body {
	b.headers = object{name: object{"description": about, "schema": object{"type": "string"}}}
	return b
}

func (b body) exists() bool { return b.json != nil || b.mediaTypes != nil }

func (h *Handler) sendDocument(c *call) error {
	document, err := h.document()
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, document)
}

// describeAPI makes the OpenAPI document of routes. It lies over the relay's, so that the title is ours.
func describeAPI(routes []route, relay []byte) ([]byte, error) {
	schemas, paths := newSchemaSet(), map[string]object{}
	for _, rt := range routes {
		method, path, _ := strings.Cut(rt.pattern, " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = rt.describe(schemas)
	}
	document, err := event.Marshal(object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Turnlog", "version": "1", "license": object{"name": "Apache-2.0", "identifier": "Apache-2.0"},
			"description": "Durable AI-agent sessions. A security requirement names the scope that a route needs; a server without a token asks for none.",
		},
		"paths": paths,
		"components": object{
			"schemas": schemas.named,
			"headers": object{
				"X-Request-Id": object{"description": "Finds the cause in the server's log.", "schema": object{"type": "string"}},
				"Retry-After":  object{"description": "Seconds, if the error is retryable.", "schema": object{"type": "integer", "minimum": 0}},
			},
			"securitySchemes": object{
				"bearer": object{"type": "http", "scheme": "bearer"},
				"cookie": object{
					"type": "apiKey", "in": "cookie", "name": "turnlog",
					"description": "Set by POST /v1/login. If Host has a port, the name ends in it, as in turnlog_8080.",
				},
			},
		},
	})
	if err != nil || relay == nil {
		return document, err
	}
	if document, err = jsonpatch.MergeMergePatches(relay, document); err != nil { // Unlike MergePatch, it keeps nulls.
		return nil, fmt.Errorf("merging the relay's OpenAPI document: %w", err)
	}
	return document, nil
}

func (rt *route) describe(schemas *schemaSet) object {
	parameters := openapi.PathParameters(rt.pattern, "sid", "gid", "command_id", "file_id")
	params := rt.params
	if rt.owners != closedToOwners {
		params = append(slices.Clip(params), ownerParam)
	}
	for _, p := range params {
		parameters = append(parameters, object{"name": p.name, "in": p.in, "description": p.about, "schema": p.schema})
	}
	security := []object{}
	if rt.scope != "" {
		security = []object{{"bearer": []Scope{rt.scope}}, {"cookie": []Scope{rt.scope}}}
	}
	responses := describeFailures(rt.failures())
	responses[strconv.Itoa(cmp.Or(rt.status, http.StatusOK))] = rt.gives.describe(schemas)
	if rt.orNothing != "" {
		responses[strconv.Itoa(http.StatusNoContent)] = object{"description": rt.orNothing}
	}
	described := object{"operationId": rt.id, "summary": rt.summary, "parameters": parameters, "security": security, "responses": responses}
	if rt.takes.exists() {
		request := rt.takes.describe(schemas)
		request["required"] = rt.takes.json == nil || schemas.requires(rt.takes.json)
		described["requestBody"] = request
	}
	return described
}

func (b body) describe(schemas *schemaSet) object {
	described, content := object{}, object{}
	for _, mediaType := range b.mediaTypes {
		content[mediaType] = object{}
	}
	if b.json != nil {
		content = openapi.JSON(schemas.of(b.json))
	}
	if b.exists() {
		described["content"] = content
	}
	if b.headers != nil {
		described["headers"] = b.headers
	}
	if b.about != "" {
		described["description"] = b.about
	}
	return described
}

// failures are the route's own, and those that follow from what kind of route it is.
func (rt *route) failures() []failure {
	all := slices.Clone(rt.fails)
	add := func(applies bool, f ...failure) {
		if applies {
			all = append(all, f...)
		}
	}
	add(true, errForbidden, errOverloaded)
	add(rt.scope != "", errUnauthorized, errInvalidParameter)
	add(rt.takes.exists(), errInvalidBody)
	add(strings.Contains(rt.pattern, "{sid}"), errSessionNotFound)
	add(rt.owners != closedToOwners, errRateLimited)
	add(rt.writes(), errReadOnly)
	return all
}

// describeFailures gives a response for each status, which lists its codes.
func describeFailures(failures []failure) object {
	lines := map[string][]string{"default": {"`not_implemented`: an embedding program left the route out", "`internal`: anything else"}}
	for _, f := range failures {
		status := strconv.Itoa(f.status)
		lines[status] = append(lines[status], "`"+f.Code+"`: "+f.Message)
	}
	responses := object{}
	for status, codes := range lines {
		response := openapi.Response(strings.Join(codes, ". ")+".", openapi.Ref("Error"))
		response["headers"] = object{
			"X-Request-Id": object{"$ref": "#/components/headers/X-Request-Id"},
			"Retry-After":  object{"$ref": "#/components/headers/Retry-After"},
		}
		responses[status] = response
	}
	return responses
}
