package gateway

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxBody is the most bytes in the body of a request.
const maxBody = 64 << 10

//go:embed openapi.json
var description []byte

// A response is the body of a response, which marshals to JSON.
type response interface{ status() int }

// succeeded gives the responses that embed it the status 200.
type succeeded struct{}

func (succeeded) status() int { return http.StatusOK }

type descriptionResponse struct {
	succeeded
	json.RawMessage
}

// A route serves one path.
type route struct {
	method string
	serve  func(*gateway, *http.Request) response
}

var routes = map[string]route{
	"/v1/ids":    {http.MethodPost, withBody((*gateway).ids)},
	"/v1/lock":   {http.MethodPost, withBody((*gateway).lock)},
	"/v1/renew":  {http.MethodPost, withBody((*gateway).renew)},
	"/v1/unlock": {http.MethodPost, withBody((*gateway).unlock)},
	"/v1/claims": {http.MethodGet, withName((*gateway).claims)},
	"/v1/leader": {http.MethodGet, withName((*gateway).leader)},
	"/v1/openapi.json": {http.MethodGet, func(*gateway, *http.Request) response {
		return descriptionResponse{RawMessage: description}
	}},
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resp := g.serve(w, r)
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	switch resp.status() {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		header.Set("Retry-After", "1")
	}
	w.WriteHeader(resp.status())
	_ = json.NewEncoder(w).Encode(resp) // A response may be lost in any case, and the client then repeats its request.
}

func (g *gateway) serve(w http.ResponseWriter, r *http.Request) response {
	if p := g.access.check(r); p != nil {
		return p
	}
	route, found := routes[r.URL.Path]
	switch {
	case !found:
		return problemf(notFound, "there is no such path: use one of %s", strings.Join(slices.Sorted(maps.Keys(routes)), ", "))
	case r.Method != route.method:
		w.Header().Set("Allow", route.method)
		return problemf(wrongMethod, "%s needs the method %s", r.URL.Path, route.method)
	}
	return route.serve(g, r)
}

// withBody decodes the body of a request for serve. It ignores Content-Type, so that "curl -d" needs no header for it.
func withBody[Body any](serve func(*gateway, *http.Request, Body) response) func(*gateway, *http.Request) response {
	return func(g *gateway, r *http.Request) response {
		body, p := decode[Body](r.Body)
		if p != nil {
			return p
		}
		return serve(g, r, body)
	}
}

// decode reads one JSON object. An empty body counts as an object with no fields.
func decode[Body any](r io.Reader) (body Body, _ *problem) {
	text, err := io.ReadAll(io.LimitReader(r, maxBody+1))
	switch {
	case err != nil:
		return body, problemf(badRequest, "cannot read the body: %v", err)
	case len(text) > maxBody:
		return body, problemf(tooLarge, "the body has more than %d bytes, which is the most", maxBody)
	case !utf8.Valid(text): // Package json would turn different names into the same one.
		return body, problemf(badRequest, "the body is not UTF-8: encode it so")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields() // A misspelt field would otherwise give another kind of lock.
	err = decoder.Decode(&body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return body, problemf(badRequest, "%q must be %s", wrong.Field, kindNames[wrong.Type.Kind()])
	} else if ok {
		return body, problemf(badRequest, "the body must be a JSON object")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return body, problemf(badRequest, "the body is not the JSON object that /v1/openapi.json describes: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return body, problemf(badRequest, "the body has more after its JSON object: send one object")
	}
	return body, nil
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Int64: "a whole number", reflect.Slice: "an array",
}
