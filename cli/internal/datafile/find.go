package datafile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// List gathers the files of one source. The zero value is empty.
type List struct {
	// Note, if set, hears of a file that is left out although it looks like data.
	Note func(message string)

	entries []Entry
	listed  map[string]bool // by real path
	noted   map[string]bool
}

// Add appends the files that a user's path stands for: a file itself, or in order of path those that are
// in and below a folder, or that match a pattern. Folders and patterns add no file that the list has already.
func (l *List) Add(given string) error {
	info, err := os.Stat(given)
	if err == nil && !info.IsDir() {
		l.isNew(given)
		l.entries = append(l.entries, Entry{Path: given})
		return nil
	}
	folder, pattern := given, "**"
	if err != nil {
		if folder, pattern = splitPattern(given); !strings.ContainsAny(pattern, "*?[{") {
			return fmt.Errorf("%s: %w", given, errors.Unwrap(err))
		}
	}
	found, err := l.match(folder, pattern)
	switch {
	case errors.Is(err, doublestar.ErrBadPattern):
		return fmt.Errorf("%s: there is no such file, and as a pattern it has a bracket or brace that is not closed", given)
	case err != nil:
		return fmt.Errorf("%s: %w", given, err)
	case len(found) == 0 && info != nil:
		return fmt.Errorf("the folder %s has no file to read; names that start with . or _ are left out", given)
	case len(found) == 0:
		return fmt.Errorf("no file matches %s", given)
	}
	for _, name := range found {
		if file := filepath.Join(folder, name); l.isNew(file) {
			l.entries = append(l.entries, Entry{Path: file, folders: foldersOf(file)})
		}
	}
	return nil
}

// AddStdin appends standard input, whose path is -.
func (l *List) AddStdin() { l.entries = append(l.entries, Entry{Path: "-"}) }

// splitPattern cuts off the longest start that is a real folder, whose name may have any characters.
func splitPattern(given string) (folder, pattern string) {
	given = filepath.ToSlash(given)
	for end := strings.LastIndexByte(given, '/'); end >= 0; end = strings.LastIndexByte(given[:end], '/') {
		if info, err := os.Stat(given[:end+1]); err == nil && info.IsDir() {
			return given[:end+1], path.Clean(given[end+1:])
		}
	}
	return ".", path.Clean(given)
}

// match returns the files that match, and those in the folders that do, as sorted paths from folder.
func (l *List) match(folder, pattern string) ([]string, error) {
	tree := visible{FS: os.DirFS(folder), list: l, folder: folder, parts: strings.Split(pattern, "/")}
	matches, err := doublestar.Glob(tree, pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, err
	}
	var files []string
	for _, match := range matches {
		info, err := fs.Stat(tree, match)
		switch {
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			files = append(files, match)
		case info.IsDir() && path.Base(pattern) != "**": // which has been below it already
			below, err := l.match(filepath.Join(folder, match), "**")
			if err != nil {
				return nil, err
			}
			for _, name := range below {
				files = append(files, path.Join(match, name))
			}
		}
	}
	slices.Sort(files)
	return files, nil
}

// isNew sees through links, so that a latest.csv which points at its neighbour is not counted twice.
func (l *List) isNew(file string) bool {
	if l.listed == nil {
		l.listed = map[string]bool{}
	}
	file = realPath(file)
	defer func() { l.listed[file] = true }()
	return !l.listed[file]
}

func realPath(file string) string {
	if absolute, err := filepath.Abs(file); err == nil {
		file = absolute
	}
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	return file
}

// visible is a folder without what writers and file managers leave beside the data.
type visible struct {
	fs.FS
	list   *List
	folder string
	parts  []string // of the pattern
}

// Stat spares fs.Stat from opening the file, which would wait on a named pipe.
func (v visible) Stat(name string) (fs.FileInfo, error) { return fs.Stat(v.FS, name) }

func (v visible) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(v.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		if isHidden(entry) && !v.asksFor(entry.Name()) {
			v.list.noteHidden(filepath.Join(v.folder, name, entry.Name()))
			return true
		}
		return entry.Type() == fs.ModeSymlink && v.loops(name, entry.Name())
	}), err
}

func isHidden(entry fs.DirEntry) bool {
	name := entry.Name()
	if name[0] == '_' {
		return !entry.IsDir() || !strings.Contains(name, "=") // _day=3 is a part of a data set
	}
	return name[0] == '.' || strings.HasPrefix(name, "~$") || name == "Thumbs.db" || name == "desktop.ini"
}

// asksFor says whether the pattern spells out the start of a hidden name, as _*.csv does.
func (v visible) asksFor(name string) bool {
	return slices.ContainsFunc(v.parts, func(part string) bool {
		matches, _ := doublestar.Match(part, name)
		return matches && part[0] == name[0]
	})
}

// loops says whether a link in dir leads to a folder that the search came through, or to one above that.
func (v visible) loops(dir, link string) bool {
	const slash = string(filepath.Separator)
	target := strings.TrimSuffix(realPath(filepath.Join(v.folder, dir, link)), slash) + slash
	for ; ; dir = path.Dir(dir) {
		if strings.HasPrefix(realPath(filepath.Join(v.folder, dir))+slash, target) {
			return true
		} else if dir == "." {
			return false
		}
	}
}

func (l *List) noteHidden(file string) {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(file), ".gz"))
	isData := slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}, extension)
	if l.Note == nil || !isData || filepath.Base(file)[0] != '_' || l.noted[file] {
		return
	}
	if l.noted == nil {
		l.noted = map[string]bool{}
	}
	l.noted[file] = true
	l.Note(file + ": left out, because its name starts with _; name it to have it read")
}
