package yamlfile

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// A reference to the environment is swapped for a numbered mark before the file is parsed,
// and filled in afterwards. So it can stand inside {braces}, it means nothing in a comment,
// and no variable's value can change the file's structure or its line numbers.
const mark = "\uFDD0" // Unicode keeps this for a program's own use

var (
	reference = regexp.MustCompile(`\$\$\{|\$\{[^}\n]*\}?|` + mark)
	wellMade  = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:.*)?\}$`)
	marked    = regexp.MustCompile(mark + `\d+` + mark)
)

func (f *File) hideReferences(text string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		f.references = append(f.references, found)
		return mark + strconv.Itoa(len(f.references)-1) + mark
	})
}

// expand fills in the references of a scalar on the given line.
func (f *File) expand(text string, line int) (_ string, ok bool) {
	ok = true
	text = marked.ReplaceAllStringFunc(text, func(found string) string {
		i, err := strconv.Atoi(strings.Trim(found, mark))
		if err != nil || i >= len(f.references) {
			return found
		}
		value, err := Resolve(f.references[i])
		if err != nil {
			f.note(line, err.Error())
			ok = false
		}
		return value
	})
	return text, ok
}

// Resolve returns what ${NAME}, ${NAME:default} or $${ stands for.
func Resolve(reference string) (string, error) {
	if reference == mark || reference == "$${" {
		return strings.TrimPrefix(reference, "$"), nil
	}
	m := wellMade.FindStringSubmatch(reference)
	if m == nil {
		return "", fmt.Errorf("%.60s is neither ${NAME} nor ${NAME:default}: write $${ for a plain ${", reference)
	}
	if value, set := os.LookupEnv(m[1]); set {
		return value, nil
	}
	if m[2] == "" {
		return "", fmt.Errorf("the environment variable %s is not set: set it, or write ${%[1]s:default}", m[1])
	}
	return m[2][1:], nil
}
