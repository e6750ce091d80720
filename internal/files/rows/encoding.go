package rows

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// bufferSize is also how much of a table is looked at to find its separator and header.
const bufferSize = 256 << 10

// notText names the files that are most often given in place of text, by their first bytes.
var notText = []struct{ magic, what string }{
	{"PK\x03\x04", "a spreadsheet or a ZIP archive"},
	{"\xd0\xcf\x11\xe0", "a spreadsheet"},
	{"PAR1\x15", "a Parquet file"},
	{"Obj\x01", "an Avro file"},
	{"%PDF-", "a PDF document"},
	{"\x28\xb5\x2f\xfd", "compressed with Zstandard"},
	{"\xfd7zXZ", "compressed with xz"},
}

// decode returns the file's text in UTF-8, unzipped and with no byte order mark.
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
			return nil, fmt.Errorf("the file is %s; save it as CSV or JSON Lines, plain or gzipped", kind.what)
		}
	}
	decoder, err := f.decoder(raw)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(transform.NewReader(raw, decoder), bufferSize)
	if startsWith(text, byteOrderMark) {
		_, _ = text.Discard(len(byteOrderMark))
	}
	return text, nil
}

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

// decoder trusts a byte order mark first, then the option, then the look of the bytes.
func (f *file) decoder(raw *bufio.Reader) (transform.Transformer, error) {
	little := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	big := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	switch {
	case startsWith(raw, "\xff\xfe\x00\x00"), startsWith(raw, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM).NewDecoder(), nil
	case startsWith(raw, "\xff\xfe"):
		return little, nil
	case startsWith(raw, "\xfe\xff"):
		return big, nil
	case f.Encoding != "" && !startsWith(raw, byteOrderMark):
		named, err := htmlindex.Get(f.Encoding)
		if err != nil {
			return nil, fmt.Errorf("--encoding %s is unknown; give a name such as windows-1251 or shift_jis", f.Encoding)
		}
		return named.NewDecoder(), nil
	}
	head, err := raw.Peek(2)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(head) == 2 && head[0] != 0 && head[1] == 0:
		return little, nil
	case len(head) == 2 && head[0] == 0 && head[1] != 0:
		return big, nil
	}
	return &western{file: f}, nil
}

// western passes UTF-8 through, and reads any other byte as Windows-1252.
type western struct {
	transform.NopResetter
	file *file
	run  int // bytes in a row that were outside ASCII and not UTF-8
}

// Western words have an accent here and there. Cyrillic, Greek and East Asian ones are
// all high bytes, which Windows-1252 would turn into nonsense without complaint.
const longestAccentRun = 3

func (w *western) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	if len(src) > 0 && len(dst) >= len(src) && utf8.Valid(src) {
		w.run = 0
		return copy(dst, src), len(src), nil
	}
	for nSrc < len(src) {
		if !atEOF && !utf8.FullRune(src[nSrc:]) {
			return nDst, nSrc, transform.ErrShortSrc
		}
		if len(dst)-nDst < utf8.UTFMax {
			return nDst, nSrc, transform.ErrShortDst
		}
		r, size := utf8.DecodeRune(src[nSrc:])
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(src[nSrc])
			if w.run++; w.run > longestAccentRun || r == utf8.RuneError {
				return nDst, nSrc, errors.New("the text is neither UTF-8 nor Windows-1252; " +
					"name its encoding, as in --encoding windows-1251 or --encoding shift_jis")
			}
			if !w.file.guessed {
				w.file.guessed = true
				w.file.note(0, "not UTF-8, so read as Windows-1252; if %q is wrong, set --encoding", string(r))
			}
		} else if size == 1 {
			w.run = 0
		}
		nDst += utf8.EncodeRune(dst[nDst:], r)
		nSrc += size
	}
	return nDst, nSrc, nil
}

// excerpt shortens a cell for a message.
func excerpt(s string) string {
	const most = 40
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}
