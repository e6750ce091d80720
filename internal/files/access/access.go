// Package access reads what a user gives for reaching a service: its URL, and a file with a secret.
// No error quotes what was given, since a URL may hold a password, and a path may be the secret itself, by a slip.
package access

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
)

// URL parses an http or https URL. It refuses what would send a request, and its secret, to another place than was meant.
func URL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.Host, ",") {
		return nil, errors.New("it must be one URL, which begins with http:// or https:// and a host")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); strings.HasSuffix(u.Host, ":") || u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("its port must be a number from 1 to 65535, or be left out with its colon")
	}
	return u, nil
}

// Secret returns the text in a file of at most limit bytes, without the byte order mark that an editor may have added.
func Secret(path string, limit int) (string, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, int64(limit)+1))
	}
	if err != nil {
		return "", fmt.Errorf("the file cannot be read: %w", errors.Unwrap(err))
	} else if len(text) > limit {
		return "", fmt.Errorf("the file has more than %d bytes", limit)
	}
	return strings.TrimPrefix(string(text), "\ufeff"), nil
}

// MaxToken is the limit for a file with a bearer token, which may carry many claims.
const MaxToken = 64 << 10
