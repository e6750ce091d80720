package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// sampleRows is how many rows are looked at to find the separator and the header.
const sampleRows = 100

// layout is how a table lies in its file.
type layout struct {
	separator  byte
	headerLine int // whatever is above it is a title
}

type sampled struct {
	line  int
	cells []string
}

// findLayout picks the separator that splits the most rows alike, then finds the header.
func findLayout(head []byte) layout {
	separators := []byte("\t;,|")
	if hint, ok := bytes.CutPrefix(head, []byte("sep=")); ok && len(hint) > 1 && hint[1] < ' ' {
		// Excel's own way to name the separator.
		separators = hint[:1]
		head = hint[1:]
	}
	var best []sampled
	found, most := layout{separator: ',', headerLine: 1}, 0
	for _, separator := range separators {
		rows := sample(head, separator)
		width, alike := usualWidth(rows)
		if width > 1 && alike > most && (len(rows[0].cells) > 1 || 2*alike > len(rows) || alike > 1) {
			best, found.separator, most = rows, separator, alike
		}
	}
	if best == nil {
		best = sample(head, found.separator)
	}
	if len(best) > 0 {
		found.headerLine = findHeader(best)
	}
	return found
}

// sample splits the first rows. It stops at a fault, which the full pass then reports.
func sample(head []byte, separator byte) []sampled {
	s := scanner{r: bufio.NewReader(bytes.NewReader(head)), separator: separator}
	var rows []sampled
	for len(rows) < sampleRows && s.scan() == nil {
		row := sampled{line: s.line}
		for _, cell := range s.cells {
			row.cells = append(row.cells, string(cell))
		}
		rows = append(rows, row)
	}
	return rows
}

// usualWidth returns the commonest number of cells in a row, and how many rows have it.
// A width of one wins no tie, since a title has it under any separator.
func usualWidth(rows []sampled) (width, alike int) {
	counts := map[int]int{}
	for _, row := range rows {
		n := len(row.cells)
		if counts[n]++; counts[n] > alike || counts[n] == alike && width == 1 {
			width, alike = n, counts[n]
		}
	}
	return width, alike
}

// findHeader returns the line of the first row that names every column in use, provided
// that the rows above it are as sparse as titles are. Otherwise the first row is the header.
func findHeader(rows []sampled) int {
	width, _ := usualWidth(rows)
	used := make([]bool, width)
	for _, row := range rows {
		for i, cell := range row.cells {
			if cell != "" && len(row.cells) == width {
				used[i] = true
			}
		}
	}
	for n, row := range rows {
		filled, complete := 0, true
		for i, inUse := range used {
			if i < len(row.cells) && row.cells[i] != "" {
				filled++
			} else if inUse && i > 0 { // R and pandas leave the column of row numbers unnamed
				complete = false
			}
		}
		if complete && (n == 0 || !slices.ContainsFunc(row.cells, isNumber)) {
			return row.line
		}
		if complete || filled > max(2, width/2) {
			break
		}
	}
	return rows[0].line
}

// columnNames checks a header. A column without a name is called after its place.
func columnNames(header [][]byte) ([]string, error) {
	names := make([]string, len(header))
	places := map[string]int{}
	numbers := 0
	for i, cell := range header {
		name := strings.TrimSpace(string(composed(cell)))
		if isNumber(name) {
			numbers++
		}
		if name == "" {
			name = fmt.Sprintf("column_%d", i+1)
		}
		if first, taken := places[name]; taken {
			return nil, fmt.Errorf("columns %d and %d are both named %q; rename one, "+
				"or add a header if this row is data", first+1, i+1, excerpt(name))
		}
		names[i], places[name] = name, i
	}
	if numbers == len(names) {
		return nil, errors.New("the first row holds only numbers; add a header that names the columns")
	}
	return names, nil
}
