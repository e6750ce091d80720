package schemaregistry_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

func newRegistry(t *testing.T) (*srfake.Registry, *schemaregistry.Client) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	return fake, must(schemaregistry.New(schemaregistry.Config{URL: fake.URL()}))
}

func TestOnlyAnUnknownIDIsTheRecordsFault(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		waits  bool
	}{
		{404, `{"error_code":40403}`, false}, {404, "a proxy's page", true}, {401, "", true}, {403, "", true}, {429, "", true},
		{503, "", true}, {302, "", true}, {200, "<html>", true}, {200, "{}", true}, {0, "it is closed", true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		if c.status == 0 {
			server.Close()
		}
		_, _, err := must(schemaregistry.New(schemaregistry.Config{URL: server.URL})).Open("t", false, []byte{0, 0, 0, 0, 1}, avro)
		if err == nil || outage.Is(err) != c.waits {
			t.Errorf("%v: got %v", c, err)
		}
		server.Close()
	}
}

func TestTLSAndSecrets(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("\ufeffsesame\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for header, config := range map[string]schemaregistry.Config{"Bearer sesame": {TokenFile: token}, "Basic dTpw": {User: "u", Password: "p"}} {
		fake := srfake.NewRegistry(srfake.WithAuth(header))
		fake.SeedSchema("s", 1, 1, sr.Schema{Schema: `"null"`})
		server := httptest.NewTLSServer(fake.Handler())
		config.URL, config.TLS = strings.ToUpper(server.URL)+"/", server.Client().Transport.(*http.Transport).TLSClientConfig
		if _, _, err := must(schemaregistry.New(config)).Open("t", false, []byte{0, 0, 0, 0, 1}, avro); err != nil {
			t.Error(err)
		}
		server.Close()
	}
}

func TestAWrongConfigIsRefusedWithoutItsSecret(t *testing.T) {
	for _, c := range []schemaregistry.Config{
		{URL: "https://u:sesame@localhost"}, {URL: "https://localhost/?key=sesame"}, {URL: "http://localhost:"}, {URL: "http://:8081"},
		{URL: "http://localhost:0"}, {URL: "http://localhost:65536"}, {URL: "http://localhost:1,http://localhost:2"},
		{URL: "http://localhost", TokenFile: "sesame"}, {URL: "http://localhost", TokenFile: os.DevNull},
	} {
		if _, err := schemaregistry.New(c); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestAnAnswerThatMayRepeatTheTokenIsNotQuoted(t *testing.T) {
	for status, body := range map[int]string{502: "<pre>Authorization: %s</pre>", 401: `{"error_code":40101,"message":"%s has expired"}`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, body, r.Header.Get("Authorization"))
		}))
		_, _, err := must(schemaregistry.New(schemaregistry.Config{URL: server.URL, Token: "sesame"})).Open("t", false, []byte{0, 0, 0, 0, 1}, avro)
		if err == nil || strings.Contains(err.Error(), "sesame") || !strings.Contains(err.Error(), http.StatusText(status)) {
			t.Errorf("%d gave %v", status, err)
		}
		server.Close()
	}
}

func TestReferencesComeFromTheRegistryAlone(t *testing.T) {
	for _, c := range []struct {
		format                  *schemaregistry.Format
		name, part, whole, give string
	}{
		{avro, "P", `{"type":"record","name":"P","fields":[{"name":"n","type":"int"}]}`, record(`{"name":"p","type":"P"}`), `{"p":{"n":1}}`},
		{protobuf, "p.proto", `syntax="proto3"; message P { int32 n = 1; }`, `syntax="proto3"; import "p.proto"; message R { P p = 1; }`, `{"p":{"n":1}}`},
		{jsonSchema, "p.json", `{"required":["n"]}`, `{"properties":{"p":{"$ref":"p.json"}}}`, `{"p":{"n":1}}`},
	} {
		fake, client := newRegistry(t)
		fake.SeedSchema("part", 1, 1, sr.Schema{Schema: c.part, Type: c.format.Type})
		fake.SeedSchema("t-value", 1, 2, sr.Schema{
			Schema: c.whole, Type: c.format.Type, References: []sr.SchemaReference{{Name: c.name, Subject: "part", Version: 1}},
		})
		s := &schemaregistry.Subject{Client: client, Format: c.format, Topic: "t"}
		expect(t, outcome(s.Decode(must(s.Encode(nil, []byte(c.give))))), c.give)
		if _, err := s.Encode(nil, []byte(`{"p":{"other":1}}`)); err == nil {
			t.Errorf("%s: the reference was not applied", c.format.Name)
		}
	}
	file := filepath.Join(t.TempDir(), "p.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := jsonSchema.Compile(schemaregistry.Source{Text: `{"$ref":"file://` + filepath.ToSlash(file) + `"}`})
	expect(t, outcome(nil, err), "!nothing is fetched from elsewhere")
}

func TestAnAvroWritersDefaultsNeedNotBeValid(t *testing.T) {
	const inner = `{"type":"record","name":"I","fields":[{"name":"default","type":"int","default":null}]}`
	fake, client := newRegistry(t)
	fake.SeedSchema("t-value", 1, 1, sr.Schema{Schema: record(`{"name":"note","type":["string","null"],"default":null},
		{"name":"parts","type":["null",{"type":"array","items":` + inner + `}]}`)})
	data := []byte{0, 0, 0, 0, 1, 0, 2, 'x', 2, 2, 14, 0}
	s := &schemaregistry.Subject{Client: client, Format: avro, Topic: "t"}
	expect(t, outcome(s.Decode(data)), `{"note":"x","parts":[{"default":7}]}`)
	s.Own = compile(avro, record(`{"name":"note","type":["null","string"]},{"name":"n","type":"int","default":3}`))
	expect(t, outcome(s.Decode(data)), `{"note":"x","n":3}`)
}

func TestAKeyIsNotSplitByAnotherSchema(t *testing.T) {
	fake, client := newRegistry(t)
	first := record(`{"name":"id","type":"int"}`)
	versions := []string{first, record(`{"name":"id","type":"int","doc":"new"}`), record(`{"name":"id","type":"int"},{"name":"n","type":"int","default":0}`)}
	for i, text := range versions {
		fake.SeedSchema("t-key", i+1, i+1, sr.Schema{Schema: text})
	}
	keys := func(own string) *schemaregistry.Subject {
		s := &schemaregistry.Subject{Client: client, Format: avro, Topic: "t", Key: true, Source: schemaregistry.Source{Text: own}}
		if own != "" {
			s.Own = compile(avro, own)
		}
		return s
	}
	const key, one, two, three = `{"id":1}`, "\x00\x00\x00\x00\x01\x02", "\x00\x00\x00\x00\x02\x02", "\x00\x00\x00\x00\x03\x02\x00"
	expect(t, outcome(keys("").Decode([]byte(two))), key)
	expect(t, outcome(keys("").Decode([]byte(three))), "!would split them")
	expect(t, outcome(keys(first).Decode([]byte(three))), key)
	expect(t, outcome(keys("").Encode(nil, []byte(key))), one)
	expect(t, outcome(keys(first).Encode(nil, []byte(key))), one)
	expect(t, outcome(keys(versions[1]).Encode(nil, []byte(key))), "!equal keys in different partitions")
}

// answering returns a client of a registry that has one answer for everything, but has no id under any subject.
func answering(t *testing.T, answer sr.SubjectSchema) *schemaregistry.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("subject") {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		} else if err := json.NewEncoder(w).Encode(answer); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	return must(schemaregistry.New(schemaregistry.Config{URL: server.URL}))
}

func TestAnIDIsThatOfItsSubjectsContext(t *testing.T) {
	fake, client := newRegistry(t)
	for context, field := range map[string]string{"": "euros", ":.us:": "dollars"} {
		fake.SeedSchema(context+"part", 1, 1, sr.Schema{Schema: `{"type":"record","name":"P","fields":[{"name":"` + field + `","type":"int"}]}`})
		fake.SeedSchema(context+field+"-value", 1, 2, sr.Schema{
			Schema: record(`{"name":"in_` + field + `","type":"P"}`), References: []sr.SchemaReference{{Name: "P", Subject: "part", Version: 1}},
		})
	}
	const data = "\x00\x00\x00\x00\x02\x0a"
	s := &schemaregistry.Subject{Client: client, Format: avro, Topic: "euros"}
	expect(t, outcome(s.Decode([]byte(data))), `{"in_euros":{"euros":5}}`)
	expect(t, outcome(s.DecodeFrom("dollars", []byte(data))), `{"in_dollars":{"dollars":5}}`)
	expect(t, outcome(s.DecodeFrom("a-copy", []byte(data))), `{"in_euros":{"euros":5}}`)

	s.Client = answering(t, sr.SubjectSchema{Schema: sr.Schema{Schema: `"int"`}})
	expect(t, outcome(s.Decode([]byte(data))), `5`)
}
