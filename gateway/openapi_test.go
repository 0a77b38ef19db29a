package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// described is openapi.yaml, made stricter than clients should take it: an answer may have no field that it lacks.
var described = sync.OnceValue(func() *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		panic(err)
	}
	for _, schema := range document.Components.Schemas {
		forbidOtherFields(schema)
	}
	return document
})

func forbidOtherFields(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	forbidOtherFields(ref.Value.Items)
	for _, choice := range ref.Value.OneOf {
		forbidOtherFields(choice)
	}
	for _, property := range ref.Value.Properties {
		ref.Value.AdditionalProperties.Has = new(false)
		forbidOtherFields(property)
	}
}

func requireSchema(t *testing.T, name, text string) {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	require.NoError(t, described().Components.Schemas[name].Value.VisitJSON(value), text)
}

func requireProblemIfError(t *testing.T, r reply) {
	t.Helper()
	if r.status >= http.StatusBadRequest {
		require.Equal(t, "application/problem+json", r.header.Get("Content-Type"))
		require.Equal(t, "no-store", r.header.Get("Cache-Control"))
		requireSchema(t, "Problem", r.body)
		require.Contains(t, r.body, fmt.Sprintf(`"status":%d,`, r.status))
	}
}

func describedRoute(request *http.Request) *routers.Route {
	sent := strings.Split(request.URL.Path, "/")
	for path, item := range described().Paths.Map() {
		parts := strings.Split(path, "/")
		matches := len(parts) == len(sent) && item.GetOperation(request.Method) != nil
		for i := 0; matches && i < len(parts); i++ {
			matches = parts[i] == sent[i] || strings.HasPrefix(parts[i], "{")
		}
		if matches {
			return &routers.Route{Spec: described(), Path: path, PathItem: item, Method: request.Method, Operation: item.GetOperation(request.Method)}
		}
	}
	return nil
}

var timeMember = regexp.MustCompile(`"(?:time|\w+_at)":"([^"]*)"`)

// requireDescribed checks every answer that these tests get.
func requireDescribed(t *testing.T, request *http.Request, r reply) {
	t.Helper()
	if request.Method == http.MethodHead {
		return
	}
	requireProblemIfError(t, r)
	for _, at := range timeMember.FindAllStringSubmatch(r.body, -1) {
		require.Len(t, at[1], len(events.TimeLayout), "times have one width")
	}
	route := describedRoute(request)
	if route == nil || r.status == http.StatusInternalServerError {
		return
	}
	contentType := r.header.Get("Content-Type")
	require.NoError(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 r.status,
		Header:                 r.header,
		Body:                   io.NopCloser(strings.NewReader(r.body)),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: !strings.HasSuffix(contentType, "/json")},
	}), "%s %s: %d %s", request.Method, request.URL, r.status, r.body)
	if r.status != http.StatusNotModified {
		require.NotNil(t, route.Operation.Responses.Status(r.status).Value.Content.Get(contentType), "%s is %s", route.Path, contentType)
	}
	if contentType == "application/x-ndjson" {
		for line := range strings.Lines(r.body) {
			if line != "\n" {
				requireSchema(t, "Event", line)
			}
		}
	}
	if strings.HasPrefix(route.Path, "/v1/") && route.Operation.OperationID != "readStock" {
		require.Equal(t, "no-store", r.header.Get("Cache-Control"))
	}
}

func TestTheDescriptionIsValid(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context()))
	for number, name := range pb.Refusal_Code_name {
		if number != 0 {
			assert.Contains(t, document.Components.Schemas["Code"].Value.Enum, name)
		}
	}
}

func TestTheDescriptionHasExactlyTheRoutesAndTheirRoles(t *testing.T) {
	server, err := New(Config{})
	require.NoError(t, err)
	served, documented := map[string]string{}, map[string]string{}
	for _, r := range server.routes {
		if served[r.method+" "+r.path] = "[anyone]"; !r.rule.public {
			served[r.method+" "+r.path] = fmt.Sprint(strings.Split(r.rule.roles.String(), " or "))
		}
	}
	for path, item := range described().Paths.Map() {
		for method, operation := range item.Operations() {
			roles := fmt.Sprint(operation.Extensions["x-roles"])
			documented[method+" "+path] = roles
			assert.Equal(t, roles == "[anyone]", operation.Security != nil, "whether %s %s needs no key", method, path)
		}
	}
	assert.Equal(t, documented, served)
}

// requestSchemas are the objects that clients send, by the names that generators give them.
func requestSchemas() map[string]*openapi3.Schema {
	found := map[string]*openapi3.Schema{}
	var add func(*openapi3.SchemaRef)
	add = func(ref *openapi3.SchemaRef) {
		if ref == nil {
			return
		}
		add(ref.Value.Items)
		for _, part := range ref.Value.AllOf {
			add(part)
		}
		for _, property := range ref.Value.Properties {
			found[ref.Ref] = ref.Value
			add(property)
		}
	}
	for _, item := range described().Paths.Map() {
		for _, operation := range item.Operations() {
			if operation.RequestBody != nil && operation.RequestBody.Value.Content.Get("text/csv") == nil {
				add(operation.RequestBody.Value.Content.Get("application/json").Schema)
			}
		}
	}
	return found
}

// In a PATCH, null clears a time, a default would overwrite a term, and an empty map would replace the metadata.
func TestGeneratedClientsHaveNoValueToSendForAnUnsetTerm(t *testing.T) {
	assert.Empty(t, described().Components.Schemas["TermsPatch"].Value.Required)
	for _, patch := range []string{"TermsPatch", "ItemPatch", "HoldChange"} {
		for name, property := range described().Components.Schemas[patch].Value.Properties {
			schema := property.Value
			assert.False(t, schema.Type.Is("object") || schema.Type.Is("array"), "Java starts %s as empty, unless it is within allOf", name)
			for _, part := range append(openapi3.SchemaRefs{property}, schema.AllOf...) {
				assert.False(t, part.Value.Nullable, "Python's from_dict makes an absent %s null", name)
				assert.Nil(t, part.Value.Default, name)
			}
		}
	}
}

// An empty list of lines or items is refused, and so is a default quantity beside lines.
func TestGeneratedClientsSendNeitherAnUnsetListNorADefault(t *testing.T) {
	for ref, schema := range requestSchemas() {
		for name, property := range schema.Properties {
			assert.False(t, property.Value.Type.Is("array") && !slices.Contains(schema.Required, name), "%s of %s needs allOf", name, ref)
			assert.Nil(t, property.Value.Default, "%s of %s", name, ref)
		}
	}
}

func TestNoNameClashesInAGeneratedClient(t *testing.T) {
	for name, schema := range described().Components.Schemas {
		assert.False(t, strings.HasPrefix(name, "New"), "%s is also a constructor in Go", name)
		namesake := schema.Value.Properties[strings.ToLower(cmp.Or(schema.Value.Title, name))]
		assert.False(t, namesake != nil && namesake.Value.Type.Is("array"), "%s needs a title", name)
	}
}

func TestTheFeedIsTextOnlyForAClientThatAsks(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":1}`)
	for accept, want := range map[string]string{
		"text/x-ndjson": "text/x-ndjson; charset=utf-8", "application/json, text/plain, */*": "application/x-ndjson", "": "application/x-ndjson",
	} {
		assert.Equal(t, want, n.call("GET /v1/events", "", "Accept", accept).has("SaleCreated").header.Get("Content-Type"))
	}
	n.call("GET /v1/events?follow=maybe", "", "Accept", "text/x-ndjson").refused(422, "invalid_request")
}

func TestActivityHasRoomForEveryCode(t *testing.T) {
	for number, name := range pb.Refusal_Code_name {
		assert.Less(t, int(number), len(new(activity).refused), name)
	}
}
