package schemaregistry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/levada-streams/levada/internal/files/access"
	"github.com/levada-streams/levada/internal/model/outage"
)

const (
	// timeout bounds all the requests for one schema, and so how long a task that is to close can be held up.
	timeout = 5 * time.Second
	// rest is how long a registry that has failed is left alone, so that many records do not each wait for it.
	rest = 500 * time.Millisecond

	maxImports = 1000
	unknownID  = 40403 // the registry's error code
)

// Config is registry.Config.
type Config struct {
	URL                          string
	User, Password, PasswordFile string
	Token, TokenFile             string
	TLS                          *tls.Config
}

// Client asks one registry, and remembers its schemas, which never change.
type Client struct {
	api        *sr.Client
	life       context.Context
	url        string
	schemas    sync.Map // of *known, by schemaID
	references sync.Map // of sr.Schema, by sr.SchemaReference
	failed     atomic.Pointer[failure]
}

// schemaID has the subject, because an id is unique only within a context, which the registry finds by the subject.
type schemaID struct {
	id    int
	topic string
	key   bool
}

func subjectOf(topic string, key bool) string {
	if key {
		return topic + "-key"
	}
	return topic + "-value"
}

type known struct {
	format *Format
	schema Schema
	err    error // it does not compile
}

type failure struct {
	err error
	at  time.Time
}

// New checks the configuration, and makes no request.
func New(c Config) (*Client, error) {
	u, err := access.URL(c.URL)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the schema registry's URL must be as in https://registry.example.com:8081: %w", err)
	case u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the schema registry's URL must end with its path, with no ? or #")
	case u.User != nil:
		return nil, errors.New("the schema registry's URL must not hold a user or a password: give them apart")
	case c.TLS != nil && u.Scheme != "https":
		return nil, errors.New("the schema registry has TLS settings, so its URL must start with https://")
	case (c.User == "") != (c.Password == "" && c.PasswordFile == ""):
		return nil, errors.New("the schema registry needs both a user and a password, or neither")
	case c.User != "" && (c.Token != "" || c.TokenFile != ""):
		return nil, errors.New("the schema registry takes a user or a token, not both")
	}
	if err := c.authorize(&http.Request{Header: http.Header{}}); err != nil {
		return nil, err
	}
	c.URL = u.String() // sr takes a scheme in capitals for a host
	api, err := sr.NewClient(sr.URLs(c.URL), sr.UserAgent("levada"), sr.PreReq(c.authorize), sr.HTTPClient(&http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, IdleConnTimeout: time.Minute},
		// Schemas come from the registry alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	return &Client{api: api, life: context.Background(), url: c.URL}, err
}

// StopWith makes requests end when ctx does. It must come before the first.
func (c *Client) StopWith(ctx context.Context) { c.life = ctx }

// Reach waits until the registry answers, if only with a refusal. It gives up once patience has passed.
func (c *Client) Reach(ctx context.Context, patience time.Duration) error {
	for giveUp := time.Now().Add(patience); ; {
		try, cancel := context.WithTimeout(ctx, timeout)
		err := c.api.Do(try, http.MethodGet, "/schemas/types", nil, new([]string))
		cancel()
		answer, answered := errors.AsType[*sr.ResponseError](err)
		if err == nil || answered && answer.StatusCode < http.StatusInternalServerError {
			return nil
		} else if ctx.Err() == nil && time.Now().After(giveUp) {
			return c.ask("gave up reaching it", func(context.Context) error { return err })
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// authorize reads the files each time, so that a secret can be replaced while the job runs.
func (c Config) authorize(r *http.Request) error {
	password, passwordErr := secret("password", c.Password, c.PasswordFile)
	token, tokenErr := secret("token", c.Token, c.TokenFile)
	if c.User != "" {
		r.SetBasicAuth(c.User, password)
	} else if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return errors.Join(passwordErr, tokenErr)
}

func secret(what, given, file string) (string, error) {
	if file == "" {
		return given, nil
	}
	text, err := access.Secret(file, access.MaxToken)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return "", fmt.Errorf("the schema registry's %s: %w", what, err)
	}
	return text, nil
}

// refusal is an answer of a registry that is up, which only a person can change.
type refusal struct{ error }

// ask runs requests. Whatever goes wrong in them is an outage: no record is to blame.
func (c *Client) ask(what string, requests func(context.Context) error) error {
	if f := c.failed.Load(); f != nil && time.Since(f.at) < rest {
		return f.err
	}
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	err := requests(ctx)
	if err == nil {
		return nil
	} else if c.life.Err() != nil {
		return outage.Of(c.life.Err())
	}
	why, down := err.Error(), !errors.As(err, new(refusal))
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		// A proxy's page may repeat the request's headers, and a refused login what it was sent.
		if answer.ErrorCode == 0 || answer.StatusCode == http.StatusUnauthorized {
			why = fmt.Sprintf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
		} else {
			why = fmt.Sprintf("%d %s: %.300s", answer.StatusCode, http.StatusText(answer.StatusCode), why)
		}
		down = answer.StatusCode >= http.StatusInternalServerError || answer.StatusCode == http.StatusTooManyRequests
	}
	// The cause is only quoted: a bad certificate, say, must not be taken for Kafka's, which ends the job.
	err = outage.Of(fmt.Errorf("the schema registry at %s: %s: %s", c.url, what, why))
	if down {
		c.failed.Store(&failure{err, time.Now()})
	}
	return err
}

// notFound reports whether the registry itself, and not a proxy before it, said that it has no such thing.
func notFound(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && answer.StatusCode == http.StatusNotFound && answer.ErrorCode > 40400 && answer.ErrorCode <= unknownID
}

// Open returns the schema that a key or a value of a topic was written with, which must be in one of the formats, and its payload.
func (c *Client) Open(topic string, key bool, data []byte, formats ...*Format) (writer Schema, payload []byte, err error) {
	id, payload, err := split(data)
	if err != nil {
		return nil, nil, err
	}
	wanted := schemaID{id, topic, key}
	cached, _ := c.schemas.Load(wanted)
	k, _ := cached.(*known)
	if k == nil {
		if k, err = c.fetch(wanted, formats); err != nil {
			return nil, nil, err
		}
		c.schemas.Store(wanted, k)
	}
	if !slices.Contains(formats, k.format) {
		return nil, nil, wrongFormat(id, k.format.Type, formats[0])
	}
	return k.schema, payload, k.err
}

func wrongFormat(id int, is sr.SchemaType, wanted *Format) error {
	return fmt.Errorf("schema %d is %v, not %v", id, is, wanted.Type)
}

func (c *Client) fetch(wanted schemaID, formats []*Format) (*known, error) {
	id := wanted.id
	var found sr.SubjectSchema
	var source Source
	missing := id <= 0
	err := c.ask(fmt.Sprintf("fetching schema %d", id), func(ctx context.Context) (err error) {
		if !missing {
			found, err = c.byID(ctx, id, subjectOf(wanted.topic, wanted.key))
		}
		if missing = missing || notFound(err); missing {
			return nil
		} else if err == nil {
			source, err = c.source(ctx, found)
		}
		return err
	})
	if err != nil {
		return nil, err
	} else if missing {
		return nil, fmt.Errorf("the schema registry at %s has no schema with the id %d", c.url, id)
	}
	i := slices.IndexFunc(formats, func(f *Format) bool { return f.Type == found.Type })
	if i < 0 {
		return nil, wrongFormat(id, found.Type, formats[0])
	}
	k := &known{format: formats[i]}
	source.OnlyWriter, source.Key = true, wanted.key
	if k.schema, err = k.format.Compile(source); err != nil {
		k.err = fmt.Errorf("schema %d: %w", id, err)
	}
	return k, nil
}

// byID asks again without the subject for an id that is not under it, as in a topic that was copied from another.
// Confluent's registry does that by itself, and others need not.
func (c *Client) byID(ctx context.Context, id int, subject string) (found sr.SubjectSchema, err error) {
	path := fmt.Sprintf("/schemas/ids/%d", id) // SchemaByID would drop the subject that the answer names
	if err = c.api.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, path, nil, &found); notFound(err) {
		err = c.api.Do(ctx, http.MethodGet, path, nil, &found)
	}
	return found, err
}

// inContextOf puts a subject that names no context, as a reference's need not, in that of another, such as :.eu:orders-value.
func inContextOf(other, subject string) string {
	name, qualified := strings.CutPrefix(other, ":.")
	if name, _, _ = strings.Cut(name, ":"); !qualified || strings.HasPrefix(subject, ":.") {
		return subject
	}
	return ":." + name + ":" + subject
}

// source fetches all that a schema refers to.
func (c *Client) source(ctx context.Context, s sr.SubjectSchema) (Source, error) {
	if s.Schema.Schema == "" {
		return Source{}, errors.New("its answer holds no schema")
	}
	source, seen := Source{Text: s.Schema.Schema}, map[string]bool{}
	var add func(string, []sr.SchemaReference) error
	add = func(subject string, references []sr.SchemaReference) error {
		for _, r := range references {
			if seen[r.Name] {
				continue
			}
			if seen[r.Name] = true; len(seen) > maxImports {
				return refusal{fmt.Errorf("it refers to more than %d others", maxImports)}
			}
			r.Subject = inContextOf(subject, r.Subject)
			found, err := c.reference(ctx, r)
			if err == nil {
				err = add(r.Subject, found.References)
			}
			if err != nil {
				return err
			}
			source.Imports = append(source.Imports, Import{Name: r.Name, Text: found.Schema})
		}
		return nil
	}
	err := add(s.Subject, s.References)
	return source, err
}

// reference remembers its answers, so that a schema with more references than fit in one timeout gets further each time.
func (c *Client) reference(ctx context.Context, r sr.SchemaReference) (sr.Schema, error) {
	if found, ok := c.references.Load(r); ok {
		return found.(sr.Schema), nil
	}
	found, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), r.Subject, r.Version)
	if err != nil {
		return sr.Schema{}, fmt.Errorf("its reference to version %d of %s: %w", r.Version, r.Subject, err)
	}
	c.references.Store(r, found.Schema)
	return found.Schema, nil
}
