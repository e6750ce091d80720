package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/files/access"
	"github.com/levada-streams/levada/internal/web"
)

const (
	askUsage = "the `HOST:PORT` that any node was given as --http, or the URL of its routes"
	// maxAnswer is far above a page, or the status of the largest job.
	maxAnswer = 256 << 20
)

// asker reads a node's HTTP routes.
type asker struct {
	base   *url.URL
	token  string
	client http.Client
}

func (o *httpOptions) asker() (*asker, error) {
	text := o.address
	if text == "" {
		return nil, mistakef("say which node to ask: --http HOST:PORT, as it was given to the run command")
	} else if !strings.Contains(text, "://") {
		if err := checkAddress(text); err != nil {
			return nil, mistakef("--http: %w", err)
		}
		if strings.HasPrefix(text, ":") { // as a node that listens on every interface is given it
			text = "localhost" + text
		}
		text = "http://" + text
	}
	base, err := access.URL(text)
	if err != nil {
		return nil, mistakef("--http is neither HOST:PORT nor a URL: %w", err)
	}
	a, transport := &asker{base: base}, &http.Transport{}
	if a.token, err = o.token(); err == nil && a.token != "" && !strings.Contains(o.address, "://") && !web.IsLoopback(base.Hostname()) {
		base.Scheme = "https"
		transport.TLSClientConfig, err = tokenTLS(a.token)
	}
	// The token goes to the address given and nowhere else: through no proxy, and after no redirect.
	a.client = http.Client{
		Timeout: web.Timeout + 20*time.Second, Transport: transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return a, err
}

// get decodes the answer at a path into body.
func (a *asker) get(ctx context.Context, path string, parameters url.Values, body any) error {
	response, err := a.send(ctx, &a.client, path, parameters, http.Header{})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return a.read(response, body)
}

func (a *asker) send(ctx context.Context, client *http.Client, path string, parameters url.Values, header http.Header) (*http.Response, error) {
	u := *a.base
	u.Path, u.RawQuery = strings.TrimSuffix(u.Path, "/")+path, parameters.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	if request.Header = header; a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := client.Do(request)
	if ctx.Err() != nil && err != nil {
		return nil, ctx.Err()
	} else if errors.Is(err, errOtherToken) {
		return nil, mistakef("the node at %s has another token; give its own with --token-file PATH", u.Host)
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		return nil, mistakef("%s does not speak TLS; if the token may cross the network unencrypted, write --http http://%[1]s", u.Host)
	} else if err != nil {
		return nil, fmt.Errorf("no node answers at %s; is one running with that --http? %s", u.Host, printable(errors.Unwrap(err).Error()))
	}
	return response, nil
}

// read decodes an answer into body, or returns the problem that it names.
func (a *asker) read(response *http.Response, body any) error {
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return fmt.Errorf("the answer from %s broke off: %w", a.base.Host, err)
	}
	if response.StatusCode == http.StatusOK && json.Unmarshal(text, body) == nil {
		return nil
	}
	var problem web.AnswerError
	if json.Unmarshal(text, &problem) != nil || problem.Code == "" {
		return fmt.Errorf("%s does not answer as a Levada node: status %d, %.100q", a.base.Host, response.StatusCode, text)
	}
	switch problem.Message = printable(problem.Message); {
	case problem.Code == web.NoSuchKey:
		return missing{&problem}
	case problem.Code == web.Unauthorized:
		return mistakef("%w; give the node's own with --token-file PATH", &problem)
	case response.StatusCode < http.StatusInternalServerError:
		return mistake{&problem}
	}
	return &problem
}
