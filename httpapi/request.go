package httpapi

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal/event"
)

// A reply names at most maxIgnored of the keys that were dropped, each by its first maxIgnoredRunes.
const (
	ignoredHeader   = "Turnlog-Ignored"
	maxIgnored      = 16
	maxIgnoredRunes = 32
)

// demands say what JSON a request's field takes, by its Go type.
var demands = map[reflect.Type]string{
	reflect.TypeFor[string]():             "a string",
	reflect.TypeFor[*string]():            "a string",
	reflect.TypeFor[*bool]():              "true or false",
	reflect.TypeFor[map[string]*string](): "an object of strings",
	reflect.TypeFor[settingChanges]():     "an object",
}

// parseRequest reads a body into the struct that request points at, and returns the keys for which that has no field.
// If the request takes blocks, that is its field for them.
func parseRequest(body []byte, request any, blocks *[]event.Block) (unknown []string, err error) {
	var object json.RawMessage
	if blocks != nil {
		*blocks, err = parseInput(body, &object)
	} else if err = decode(body, &object); err == nil {
		err = decode(object, new(struct{})) // It refuses what is no object.
	}
	if err != nil {
		return nil, err
	}
	into := reflect.ValueOf(request).Elem()
	for quoted, value := range jsonscan.Members(object) {
		key, _ := jsonscan.Start(quoted, len(quoted))
		fields := fieldsOf(request)
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(f.Name, key) })
		if i < 0 {
			unknown = append(unknown, key)
		} else if json.Unmarshal(value, into.FieldByIndex(fields[i].Index).Addr().Interface()) != nil {
			return nil, invalidBody(fields[i].Name + " must be " + demands[fields[i].Type])
		}
	}
	return unknown, nil
}

// parseStrictly is parseRequest for a route that refuses unknown keys.
func parseStrictly(body []byte, request any, blocks *[]event.Block) error {
	unknown, err := parseRequest(body, request, blocks)
	if len(unknown) == 0 {
		return err
	}
	var known []string
	for _, field := range fieldsOf(request) {
		known = append(known, field.Name)
	}
	key := strconv.Quote(unknown[0])
	if !fieldName.MatchString(key) {
		key = "a key"
	}
	return invalidBody(fmt.Sprintf("%s is not a field of this request, which takes %s", key, strings.Join(known, ", ")))
}

// fieldsOf lists the fields of the struct that request points at, under their names in JSON.
func fieldsOf(request any) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(reflect.TypeOf(request).Elem()) {
		if field.Name, _, _ = strings.Cut(field.Tag.Get("json"), ","); field.Name != "" {
			fields = append(fields, field)
		}
	}
	return fields
}

// nameIgnored tells the caller which keys were dropped. They are the caller's text, so they are cut and percent-encoded.
func (c *call) nameIgnored(keys []string) {
	var names []string
	for _, key := range keys[:min(len(keys), maxIgnored)] {
		names = append(names, url.PathEscape(fmt.Sprintf("%.*s", maxIgnoredRunes, key)))
	}
	if names != nil {
		c.Header().Set(ignoredHeader, strings.Join(names, ", "))
	}
}
