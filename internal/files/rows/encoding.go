package rows

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// bufferSize is also how much of a table is looked at to find its separator and header.
const bufferSize = 256 << 10

// notText names the files that are most often given in place of text, by their first bytes.
var notText = []struct{ magic, what string }{
	{"PK\x03\x04", "a spreadsheet or a ZIP archive"},
	{"\xd0\xcf\x11\xe0", "a spreadsheet"},
	{"PAR1\x15", "Parquet inside gzip"},
	{"Obj\x01", "an Avro file"},
	{"%PDF-", "a PDF document"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard"},
	{"\xfd7zXZ", "compressed with xz"},
}

// decode returns the file's text in UTF-8, unzipped. A byte order mark outranks the option Encoding, and is left out.
// Reading fails with encoding.ErrInvalidUTF8 at a byte that is not text.
func (f *file) decode(r io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(r, bufferSize)
	if startsWith(raw, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		raw = bufio.NewReaderSize(unzipped, bufferSize)
	}
	for _, kind := range notText {
		if startsWith(raw, kind.magic) {
			return nil, fmt.Errorf("the file is %s; save it as Parquet, or as CSV or JSON Lines, plain or gzipped", kind.what)
		}
	}
	var unmarked transform.Transformer = transform.Nop
	if f.Encoding != "" {
		named, err := htmlindex.Get(f.Encoding)
		if err != nil {
			return nil, fmt.Errorf("--encoding %s is unknown; give a name such as windows-1251 or shift_jis", f.Encoding)
		} else if named != unicode.UTF8 { // whose decoder would replace bad bytes in silence
			unmarked = named.NewDecoder()
		}
	}
	decoder := transform.Chain(unicode.BOMOverride(unmarked), validator{})
	return bufio.NewReaderSize(transform.NewReader(raw, decoder), bufferSize), nil
}

// validator is encoding.UTF8Validator, which goes byte by byte, with a quicker way for text that is whole and valid.
type validator struct{ transform.NopResetter }

func (validator) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if len(src) <= len(dst) && utf8.Valid(src) {
		return copy(dst, src), len(src), nil
	}
	return encoding.UTF8Validator.Transform(dst, src, atEOF)
}

// errEncoding stands for encoding.ErrInvalidUTF8 in messages.
var errEncoding = errors.New("the text is not UTF-8; save the file as UTF-8, " +
	"or name its encoding, as in --encoding windows-1252, windows-1250, shift_jis or utf-16le")

const byteOrderMark = "\uFEFF"

// startsWith peeks no further than the first difference, so it never stalls on a live pipe.
func startsWith(r *bufio.Reader, prefix string) bool {
	for i := range len(prefix) {
		if head, err := r.Peek(i + 1); err != nil || head[i] != prefix[i] {
			return false
		}
	}
	return true
}

// excerpt shortens a cell for a message.
func excerpt(s string) string {
	const most = 40
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}
