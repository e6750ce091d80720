package pgsink

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// errURL quotes nothing: in a URL that cannot be read, any part may be the password.
var errURL = errors.New("the URL of PostgreSQL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, " +
	"with any of @ / ? # & % and spaces within a part written in hexadecimal, such as %40 for @")

var (
	// wellMade has at most one @, and none after a character that could end the host. Otherwise some of the password
	// could be taken for the name of a host or a database, which errors do show.
	wellMade = regexp.MustCompile(`^postgres(ql)?://([^@/?#\s]*@)?[^@\s]*$`)
	anyURL   = regexp.MustCompile(`(?i)(postgres(?:ql)?://).*`)
)

// CheckURL returns an error that does not have the URL in it.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (*pgxpool.Config, error) {
	if !wellMade.MatchString(url) {
		return nil, errURL
	}
	config, err := pgxpool.ParseConfig(url)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the URL of PostgreSQL needs a file that cannot be read: %w", unread)
	} else if err != nil {
		return nil, errURL
	}
	settings := config.ConnConfig.RuntimeParams
	if settings["client_encoding"] = "UTF8"; settings["application_name"] == "" {
		settings["application_name"] = "levada"
	}
	return config, nil
}

// HideURLs cuts each line of an error off where it quotes a URL of PostgreSQL, as when one is written in the wrong place of a file.
func HideURLs(err error) error {
	if err == nil {
		return nil
	}
	text := anyURL.ReplaceAllStringFunc(err.Error(), func(rest string) string {
		if strings.HasSuffix(errURL.Error(), rest) {
			return rest
		}
		return anyURL.ReplaceAllString(rest, "$1…")
	})
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}
