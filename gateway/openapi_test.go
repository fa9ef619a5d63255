package gateway

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A schema has the keywords of JSON Schema that the description uses. Decoding fails on any other, so none goes unchecked.
type schema struct {
	Ref                  string `json:"$ref"`
	Type, Description    string
	Format, Pattern      string
	Enum, Required       []string
	Properties           map[string]*schema
	AdditionalProperties *bool
	Items                *schema

	Minimum, Maximum, MinLength, MaxLength, MinItems, MaxItems *float64
}

type described struct {
	Ref         string `json:"$ref"`
	Description string
	Required    bool
	Content     map[string]struct{ Schema *schema }
}

func (d described) schema() *schema { return d.Content["application/json"].Schema }

type operation struct {
	OperationID, Summary, Description string
	Parameters                        json.RawMessage
	RequestBody                       *described
	Responses                         map[string]described
}

type openAPI struct {
	OpenAPI, Info, Servers, Security json.RawMessage

	Paths      map[string]map[string]operation
	Components struct {
		SecuritySchemes json.RawMessage
		Responses       map[string]described
		Schemas         map[string]*schema
	}
}

var api = func() (api openAPI) {
	decoder := json.NewDecoder(strings.NewReader(string(description)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&api); err != nil {
		panic(err)
	}
	return api
}()

func lastPart(ref string) string { return ref[strings.LastIndex(ref, "/")+1:] }

func within(n float64, least, most *float64) bool {
	return (least == nil || n >= *least) && (most == nil || n <= *most)
}

// check returns an error unless a decoded JSON value fits the schema.
func (s *schema) check(value any) error {
	if s.Ref != "" {
		return api.Components.Schemas[lastPart(s.Ref)].check(value)
	}
	fits := false
	switch v := value.(type) {
	case bool:
		fits = s.Type == "boolean"
	case float64:
		fits = s.Type == "integer" && v == float64(int64(v)) && within(v, s.Minimum, s.Maximum)
	case string:
		fits = s.Type == "string" && s.admits(v)
	case []any:
		fits = s.Type == "array" && within(float64(len(v)), s.MinItems, s.MaxItems) &&
			!slices.ContainsFunc(v, func(item any) bool { return s.Items.check(item) != nil })
	case map[string]any:
		fits = s.Type == "object" && !slices.ContainsFunc(s.Required, func(name string) bool { return v[name] == nil })
		for name, field := range v {
			if property := s.Properties[name]; property != nil {
				fits = fits && property.check(field) == nil
			} else if s.AdditionalProperties != nil {
				fits = false
			}
		}
	}
	if !fits {
		return fmt.Errorf("%.300v does not fit its schema", value)
	}
	return nil
}

func (s *schema) admits(text string) bool {
	if _, err := time.Parse(time.RFC3339, text); s.Format == "date-time" && err != nil {
		return false
	}
	return within(float64(len(text)), s.MinLength, s.MaxLength) && regexp.MustCompile(s.Pattern).MatchString(text) &&
		(s.Enum == nil || slices.Contains(s.Enum, text))
}

func (s *schema) checkJSON(text string) error {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return s.check(value)
}

// checkResponse returns an error unless the description allows a response. Every response in these tests goes through it.
func checkResponse(method, path string, status int, body string) error {
	op, found := api.Paths[path][strings.ToLower(method)]
	if !found {
		return api.Components.Schemas["Problem"].checkJSON(body)
	}
	resp, found := op.Responses[strconv.Itoa(status)]
	if !found {
		return fmt.Errorf("%s %s has no response %d", method, path, status)
	}
	if resp.Ref != "" {
		resp = api.Components.Responses[lastPart(resp.Ref)]
	}
	return resp.schema().checkJSON(body)
}

func TestTheCheckOfResponsesCanFail(t *testing.T) {
	require.NoError(t, checkResponse("POST", "/v1/lock", 200, `{"id":"a","fence":"1","valid_ms":5}`))
	require.Error(t, checkResponse("POST", "/v1/lock", 201, `{"id":"a"}`))
	for _, body := range []string{
		`{"id":"a","fence":1,"valid_ms":5}`, `{"id":"a","fence":"1"}`, `{"id":"a","fence":"1","valid_ms":-5}`,
		`{"id":"a","fence":"1","valid_ms":5,"more":1}`, `null`,
	} {
		assert.Error(t, checkResponse("POST", "/v1/lock", 200, body), body)
	}
}

func TestTheDescriptionHasTheServersRoutesFieldsAndCodes(t *testing.T) {
	require.ElementsMatch(t, slices.Collect(maps.Keys(routes)), slices.Collect(maps.Keys(api.Paths)))
	for path, route := range routes {
		require.Equal(t, []string{strings.ToLower(route.method)}, slices.Collect(maps.Keys(api.Paths[path])))
	}
	for fields, s := range map[reflect.Type]*schema{
		reflect.TypeFor[lockRequest]():                  api.Paths["/v1/lock"]["post"].RequestBody.schema(),
		reflect.TypeFor[renewRequest]():                 api.Paths["/v1/renew"]["post"].RequestBody.schema(),
		reflect.TypeFor[unlockRequest]():                api.Paths["/v1/unlock"]["post"].RequestBody.schema(),
		reflect.TypeOf(problem{}.Holder).Elem():         api.Components.Schemas["Claim"],
		reflect.TypeFor[claimsResponse]().Field(1).Type: api.Paths["/v1/claims"]["get"].Responses["200"].schema(),
	} {
		var names []string
		for field := range fields.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, name)
		}
		assert.ElementsMatch(t, names, slices.Collect(maps.Keys(s.Properties)), fields.Name())
	}
	var codes []string
	for c := range statuses {
		codes = append(codes, string(c))
	}
	assert.ElementsMatch(t, codes, api.Components.Schemas["Problem"].Properties["code"].Enum)
}

func TestTheServerTakesTheRequestsThatTheDescriptionAllowsAndNoOthers(t *testing.T) {
	withGateway(t, member, func(t *testing.T, f *fixture) {
		assert.JSONEq(t, string(description), f.do("GET", "/v1/openapi.json", "").text)
		ids := func(n int) string { return `{"ids":["a"` + strings.Repeat(`,"a"`, n-1) + `]}` }
		requests := map[string][]string{
			"/v1/renew":  {ids(1), ids(1000), ids(1001), `{"ids":[]}`, `{}`, `{"ids":"a"}`, `{"ids":[1]}`, `{"id":"a"}`},
			"/v1/unlock": {`{"id":"a"}`, `{"id":""}`, `{}`, `[]`},
			"/v1/lock":   {`{}`, `{"name":""}`, `{"name":7}`, `{"name":"x","share":true}`, `{"name":"x","shared":"yes"}`, `{"name":"x","limit":1.5}`},
		}
		for name, s := range api.Paths["/v1/lock"]["post"].RequestBody.schema().Properties {
			var values []any
			if s.Minimum != nil {
				values = []any{*s.Minimum - 1, *s.Minimum, *s.Maximum, *s.Maximum + 1}
			} else if s.MaxLength != nil {
				values = []any{strings.Repeat("a", int(*s.MaxLength)), strings.Repeat("a", int(*s.MaxLength)+1)}
			}
			for i, value := range values {
				body, err := json.Marshal(map[string]any{"name": fmt.Sprint(name, i), name: value})
				require.NoError(t, err)
				requests["/v1/lock"] = append(requests["/v1/lock"], string(body))
			}
		}
		for path, bodies := range requests {
			for _, body := range bodies {
				want := 200
				if api.Paths[path]["post"].RequestBody.schema().checkJSON(body) != nil {
					want = 400
				}
				got := f.do("POST", path, body)
				assert.Equal(t, want, got.status, "%s %.80s: %s", path, body, got.Message)
			}
		}
	})
}
