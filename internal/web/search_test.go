package web_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// search returns the keys that the page's search box finds, as the page shows them.
func (s *site) search(match, text string) (keys []string) {
	s.t.Helper()
	w := httptest.NewRecorder()
	s.node.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/page/stores/rows?"+match+"="+url.QueryEscape(text), nil))
	var page struct{ Records []struct{ Key string } }
	if err := json.Unmarshal(w.Body.Bytes(), &page); err != nil || w.Code != http.StatusOK {
		s.t.Fatalf("%s %q: status %d: %s", match, text, w.Code, w.Body)
	}
	for _, r := range page.Records {
		keys = append(keys, r.Key)
	}
	return keys
}

func (s *site) findsWhatItLists(rows int) {
	s.t.Helper()
	listed := s.search("prefix", "")
	equal(s.t, len(listed), rows)
	for _, key := range listed {
		for _, copied := range []string{key, " " + key + "\t"} {
			equal(s.t, s.search("key", copied), []string{key})
			found := s.search("prefix", copied)
			equal(s.t, found[:min(len(found), 1)], []string{key})
		}
	}
}

func TestTheSearchBoxTellsKeysThatLookAlikeApart(t *testing.T) {
	s := tableOf(t, words)
	texts := []string{"a", `"a"`, " a ", `a\n`, "a\n", "null", "7", " 7", "\xff", `{"base64":"/w=="}`, `["Faro",7]`, `"open`}
	for _, key := range texts {
		streamtest.Send(s.Driver, words, key, 1)
	}
	s.findsWhatItLists(len(texts))
	equal(t, s.search("key", `["Faro",7]`), []string{`"[\"Faro\",7]"`}) // as levada query takes it
	equal(t, s.search("prefix", `"op`), []string{`"\"open"`})

	in := streams.Topic[any, int64]{Name: "in", Key: serde.JSON[any]()}
	s = tableOf(t, in)
	values := []any{7, "7", "a", true, "true", []int{1}, map[string]string{"base64": "Nw=="}}
	for _, key := range values {
		streamtest.Send(s.Driver, in, key, 1)
	}
	s.findsWhatItLists(len(values))
}
