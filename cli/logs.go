package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

// logs says how every command writes to standard error. It is set before a command starts.
var logs struct {
	format logFormat
	level  logLevel
}

func addLogFlags(flags *pflag.FlagSet) {
	flags.Var(&logs.format, "log-format", "text, or json for one object a line (default text)")
	flags.Var(&logs.level, "log-level", "debug, info, warn or error (default info on brokers, else warn)")
}

type logFormat string

func (f *logFormat) String() string { return string(*f) }
func (f *logFormat) Type() string   { return "FORMAT" }

func (f *logFormat) Set(text string) error {
	if text != "text" && text != "json" {
		return errors.New("give text or json")
	}
	*f = logFormat(text)
	return nil
}

// logLevel is empty where each command is to use its own.
type logLevel string

var logLevels = map[logLevel]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (l *logLevel) String() string { return string(*l) }
func (l *logLevel) Type() string   { return "LEVEL" }

func (l *logLevel) Set(text string) error {
	if _, known := logLevels[logLevel(text)]; !known {
		return errors.New("give debug, info, warn or error")
	}
	*l = logLevel(text)
	return nil
}

// newLogger logs from the given level on, unless --log-level names another.
func newLogger(least slog.Level) *slog.Logger {
	if level, given := logLevels[logs.level]; given {
		least = level
	}
	options := &slog.HandlerOptions{Level: least}
	if logs.format == "json" {
		options.ReplaceAttr = inWords
		return slog.New(slog.NewJSONHandler(console, options))
	}
	return slog.New(slog.NewTextHandler(console, options))
}

// inWords writes tasks, partitions and durations in JSON as the text format does, so that one search finds both.
func inWords(_ []string, a slog.Attr) slog.Attr {
	if s, ok := a.Value.Any().(fmt.Stringer); ok && a.Value.Kind() != slog.KindTime {
		a.Value = slog.StringValue(s.String())
	}
	return a
}

// say tells the person at the terminal something that is not a record.
func say(format string, args ...any) { sayAt(slog.LevelInfo, fmt.Sprintf(format, args...)) }

// sayAt writes a line whatever --log-level is. Among JSON logs it is JSON too.
func sayAt(level slog.Level, line string) {
	if logs.format == "json" {
		slog.New(slog.NewJSONHandler(console, nil)).Log(context.Background(), level, line)
	} else {
		lines := strings.Split(strings.ReplaceAll(line, "\n\t", "\n  "), "\n") // cobra indents its suggestions so
		for i := range lines {
			lines[i] = printable(lines[i]) // a message may quote a file
		}
		_, _ = fmt.Fprintln(console, strings.Join(lines, "\n"))
	}
}
