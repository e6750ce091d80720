package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
)

// textPage is a Page for the web page. Its keys and values are JSON inside strings, because a script would round their large integers.
type textPage struct {
	Records []textRecord `json:"records"`
	Cursor  *string      `json:"cursor"`
	// Missing says in words that a key was not found.
	Missing string `json:"missing"`
	// Windows names the store, if it has windows, and Readings say which of its tasks were read.
	Windows  string    `json:"windows"`
	Readings []Reading `json:"readings"`
}

type textRecord struct {
	Record
	Key   string `json:"key"`
	Value string `json:"value"`
}

// spelling is one thing that the text in the search box may mean.
type spelling struct {
	key string
	// shown is how the JSON of such a key starts, where that tells it from another key.
	shown string
}

// spellingsOf takes a text for a key as a listing shows it, and then as it stands.
func spellingsOf(text string) (all []spelling) {
	var quoted string
	var raw struct{ Base64 *[]byte }
	switch trimmed := strings.TrimSpace(text); { // a copied cell may bring space with it
	case strings.HasPrefix(trimmed, `"`) && json.Unmarshal([]byte(trimmed), &quoted) == nil:
		all = append(all, spelling{quoted, `"`})
	case json.Unmarshal([]byte(trimmed), &raw) == nil && raw.Base64 != nil:
		all = append(all, spelling{string(*raw.Base64), `{"base64":`})
	case trimmed != text && json.Valid([]byte(trimmed)):
		return []spelling{{key: text}, {key: trimmed}}
	}
	return append(all, spelling{key: text})
}

// search answers the page's search box, with the first spelling of its text that finds something.
func (n Node) search(ctx context.Context, name, rawQuery string, t *turn) (page *textPage, err error) {
	given, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, problemf(badRequest, "the parameters are not percent-encoded: %v", err)
	}
	match, text := "prefix", given.Get("prefix")
	if l, ok := n.Listings[name]; given.Has("key") {
		match, text = "key", given.Get("key")
	} else if ok && text != "" && l.Store.CheckPrefix() != nil { // no key is the start of another
		match = "key"
		given.Del("prefix")
	}
	for _, s := range spellingsOf(text) {
		given.Set(match, s.key)
		var found *textPage
		if found, err = n.askAsText(ctx, name, given.Encode(), t); err != nil {
			if p, ok := errors.AsType[*AnswerError](err); !ok || p.Code != badRequest {
				return nil, err
			}
			continue
		}
		if match == "key" && len(found.Records) > 0 && !strings.HasPrefix(found.Records[0].Key, s.shown) {
			found.Records, found.Cursor = []textRecord{}, nil // as the number 7 is for the text "7"
		}
		if len(found.Records) > 0 || found.Cursor != nil {
			return found, nil
		}
		t.end() // the next spelling waits for a turn of its own
		page = cmp.Or(page, found)
	}
	if page != nil {
		return page, nil
	}
	return nil, err
}

func (n Node) askAsText(ctx context.Context, name, rawQuery string, t *turn) (*textPage, error) {
	q, err := n.readQuestion(name, rawQuery)
	if err != nil {
		return nil, err
	}
	text := &textPage{Records: []textRecord{}}
	if q.Windowed {
		text.Windows = q.Store.Name
	}
	answer, err := q.answer(ctx, n.Stores, t)
	if p, ok := errors.AsType[*AnswerError](err); ok && p.Code == NoSuchKey {
		text.Missing, text.Readings = p.Message, p.Readings
		return text, nil
	} else if err != nil {
		return nil, err
	}
	var page Page
	switch a := answer.(type) {
	case Found:
		page.Records = []Record{a.Record}
	case *Page:
		page = *a
	}
	text.Cursor, text.Readings = page.Cursor, page.Readings
	for _, r := range page.Records {
		key, err := encode(r.Key) // on one line, as the search box has no more
		if err != nil {
			return nil, err
		}
		text.Records = append(text.Records, textRecord{Record: r, Key: strings.TrimSpace(string(key)), Value: string(r.Value)})
	}
	return text, nil
}
