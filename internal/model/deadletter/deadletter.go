// Package deadletter is the stored form of a dead letter: the record that failed, with an account
// of the failure in headers that follow its own.
package deadletter

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// Only a dead letter with WaitedIn has the second format: a reader of the first would feed it to the steps before that one too.
	firstVersion, version = 1, 2

	prefix = "levada."
	// opening is the first header of the account. The record may have headers of any name, so the last one counts.
	opening = prefix + "letter"

	// MaxSize lies between what Levada writes and Kafka's default limit, so that a repartition record has room for its account.
	MaxSize = 1_040_000
	// maxText is the most bytes that are kept of a cause, or of a step's name.
	maxText = 2000
	// headerFraming bounds what a header takes on the wire besides its key and value.
	headerFraming = 6
)

// ErrNoDeadLetter says that a record has no account of a failure.
var ErrNoDeadLetter = errors.New("the record is not a dead letter")

// Failure is what a dead letter says.
type Failure struct {
	// Input is the record as its stage read it, without the envelope of a repartition, and At is where. At.Topic
	// is empty if no record set the failure off. A record that fails again keeps both.
	Input record.Record
	At    record.Partition

	App, Stage, Step, Cause string
	Failures                int64
	// Clock is the event time that the record's partition had reached, or 0.
	Clock int64
	// Sender is the task that repartitioned or forwarded the record, whose key and time are then final; or else -1.
	Sender int64

	// Extra is the graph.Extra that a repartitioned record had, in hexadecimal.
	Extra string
	// Redrive is the topic through which the record goes back, and RedriveID tells that from a later one of its name.
	Redrive, RedriveID string
	// WaitedIn names the operator to which the record goes back, if it had waited in one. Input is then the record as that had it,
	// At has only the task's number, and Resume is the operator's graph.Waited.Resume in base64.
	WaitedIn, Resume string
	// Final says why the record cannot go back, if it cannot.
	Final string
}

// field is one header: a text, which is left out if empty, or a number in decimal digits.
type field struct {
	name   string
	text   *string
	number *int64
}

func (l *Failure) fields(partition *int64) []field {
	return []field{
		{name: "app", text: &l.App},
		{name: "cause", text: &l.Cause},
		{name: "step", text: &l.Step},
		{name: "stage", text: &l.Stage},
		{name: "topic", text: &l.At.Topic},
		{name: "partition", number: partition},
		{name: "offset", number: &l.Input.Offset},
		{name: "time", number: &l.Input.Time},
		{name: "failures", number: &l.Failures},
		{name: "clock", number: &l.Clock},
		{name: "sender", number: &l.Sender},
		{name: "extra", text: &l.Extra},
		{name: "redrive", text: &l.Redrive},
		{name: "redrive_id", text: &l.RedriveID},
		{name: "waited_in", text: &l.WaitedIn},
		{name: "resume", text: &l.Resume},
		{name: "final", text: &l.Final},
	}
}

// Record returns the dead letter as it is written at a wall-clock time. It borrows the input's bytes.
// If those do not fit it leaves them out, and says so.
func (l Failure) Record(now int64) record.Record {
	l.Cause, l.Step = Clip(l.Cause), Clip(l.Step)
	r := record.Record{Time: l.Input.Time, Key: l.Input.Key, Value: l.Input.Value, Headers: slices.Concat(l.Input.Headers, l.account())}
	if r.Time < 0 || r.Time > now { // a broker might refuse it
		r.Time = now
	}
	if r.Size()+headerFraming*len(r.Headers) > MaxSize {
		if l.WaitedIn != "" {
			return l.WithoutResume().Record(now)
		}
		return l.WithoutRecord(r.Time)
	}
	return r
}

// WithoutResume makes room in the dead letter of a record that had waited. It is the only copy, so the way back goes first.
func (l Failure) WithoutResume() Failure {
	l.Redrive, l.RedriveID, l.WaitedIn, l.Resume = "", "", "", ""
	l.Final = "what its step needs to take the record back does not fit in a dead letter"
	return l
}

// WithoutRecord returns the account alone, with a timestamp.
func (l Failure) WithoutRecord(at int64) record.Record {
	l.Cause, l.Step, l.Redrive, l.RedriveID, l.Extra = Clip(l.Cause), Clip(l.Step), "", "", ""
	l.Final = fmt.Sprintf("the record's %d bytes do not fit in a dead letter; read it at its topic, partition and offset", l.Input.Size())
	return record.Record{Time: at, Headers: l.account()}
}

func (l *Failure) account() []record.Header {
	format := firstVersion
	if l.WaitedIn != "" {
		format = version
	}
	headers := []record.Header{{Key: opening, Value: []byte(strconv.Itoa(format))}}
	partition := int64(l.At.Index)
	for _, f := range l.fields(&partition) {
		if f.number != nil {
			headers = append(headers, record.Header{Key: prefix + f.name, Value: strconv.AppendInt(nil, *f.number, 10)})
		} else if *f.text != "" {
			headers = append(headers, record.Header{Key: prefix + f.name, Value: []byte(*f.text)})
		}
	}
	return headers
}

// Clip shortens a text to what a dead letter keeps of it.
func Clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText-len("…")], "") + "…"
}

// Parse reads a dead letter, whose Input borrows r's bytes. App is set even if the rest cannot be read.
func Parse(r *record.Record) (Failure, error) {
	start := len(r.Headers) - 1
	for start >= 0 && r.Headers[start].Key != opening {
		start--
	}
	if start < 0 {
		return Failure{}, ErrNoDeadLetter
	}
	account := map[string]string{}
	for _, h := range r.Headers[start:] {
		account[h.Key] = string(h.Value)
	}
	l := Failure{App: account[prefix+"app"], Input: record.Record{Key: r.Key, Value: r.Value}}
	if start > 0 {
		l.Input.Headers = r.Headers[:start:start]
	}
	if format, err := strconv.Atoi(account[opening]); err != nil || format < 1 {
		return l, ErrNoDeadLetter
	} else if format > version {
		return l, fmt.Errorf("a dead letter of format %d was %w", format, kv.ErrNewerFormat)
	}
	var partition int64
	for _, f := range l.fields(&partition) {
		var err error
		if text := account[prefix+f.name]; f.text != nil {
			*f.text = text
		} else if *f.number, err = strconv.ParseInt(text, 10, 64); err != nil {
			return l, fmt.Errorf("%w: its header %s is not a number", ErrNoDeadLetter, prefix+f.name)
		}
	}
	if l.At.Index = int32(partition); partition < 0 || int64(l.At.Index) != partition {
		return l, fmt.Errorf("%w: there is no partition %d", ErrNoDeadLetter, partition)
	}
	return l, nil
}

// Route returns where the dead letter goes back, given how many partitions its Redrive topic has: to the task in which it
// failed, if there is one of that number. Only a task can decode the key, so it is for that to pass the dead letter on.
func (l *Failure) Route(partitions int) record.Partition {
	return record.Partition{Topic: l.Redrive, Index: l.At.Index % int32(partitions)}
}
