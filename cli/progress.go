package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/cli/internal/datafile"
)

// redrawEvery is also how long work goes on before it gets a bar.
const redrawEvery = 200 * time.Millisecond

// reportEvery is how long work goes on before and between the lines that stand in for a bar.
const reportEvery = 10 * time.Second

// console is standard error. Messages go through it, so that none lands on a progress bar.
var console = &screen{w: os.Stderr, width: func() int {
	columns, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return 0
	}
	return columns
}}

// screen is an output whose last line may be a progress bar.
type screen struct {
	w     io.Writer
	width func() int // zero unless it is a terminal

	mu    sync.Mutex
	drawn bool
	// yielded says that results may be going to the same terminal, where a bar would mix with them.
	yielded bool
	// worked is how long has been measured since the last line, in however many phases.
	worked   time.Duration
	reported string // that line
}

// yield ends the drawing of bars.
func (s *screen) yield() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("")
	s.yielded = true
}

// update shows p, which took one more redrawEvery, as a bar or else now and then returns a line to say.
func (s *screen) update(p progress) (report string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if columns := s.width(); columns > 0 && !s.yielded {
		s.draw(p.line(columns))
	} else if s.worked += redrawEvery; s.worked >= reportEvery && p.report() != s.reported {
		s.worked, s.reported = 0, p.report()
		return s.reported
	}
	return ""
}

// Write erases the bar, which comes back below the message.
func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("")
	return s.w.Write(p)
}

// draw replaces the bar. s.mu is held.
func (s *screen) draw(line string) {
	if s.drawn || line != "" {
		_, _ = io.WriteString(s.w, "\r\x1b[K"+line) // the work matters more than its bar
	}
	s.drawn = line != ""
}

// progress is how far some work has got. Without a total it has no bar, only its text.
type progress struct {
	done, total int64
	text        string
}

func (p progress) share() float64 { return min(1, max(0, float64(p.done)/float64(p.total))) }

// report is the line for a log.
func (p progress) report() string {
	if p.total > 0 {
		return fmt.Sprintf("%s (%d%%)", p.text, int(p.share()*100))
	}
	return p.text
}

// line fits in fewer columns than the terminal has, since a line that wraps cannot be erased.
func (p progress) line(columns int) string {
	const cells = 24
	line := printable(p.text)
	if p.total > 0 {
		share := p.share()
		line = fmt.Sprintf("[%-*s] %3d%% %s", cells, strings.Repeat("=", int(share*cells)), int(share*100), line)
	}
	shown := []rune(line)
	for len(shown) > 0 && shownWidth(string(shown)) >= columns {
		shown = shown[:min(len(shown), columns)-1]
	}
	return string(shown)
}

// show keeps a bar on a terminal, and elsewhere says a line now and then,
// until stop is called, which may be done again. Another goroutine calls measure.
func (s *screen) show(measure func() progress) (stop func()) {
	stopped := make(chan struct{})
	var drawer sync.WaitGroup
	drawer.Go(func() {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				if report := s.update(measure()); report != "" && logLevels[logs.level] <= slog.LevelInfo {
					say("%s", report)
				}
			case <-stopped:
				s.mu.Lock()
				s.draw("")
				s.mu.Unlock()
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawer.Wait()
	})
}

// readMeter follows one pass over some files.
type readMeter struct {
	paths  []datafile.Entry
	starts []int64 // the bytes before each file, and after the last
	// The file that is being read, how far, and the rows that all have given.
	file, at, rows atomic.Int64
}

func newReadMeter(paths []datafile.Entry) *readMeter {
	m := &readMeter{paths: paths, starts: make([]int64, len(paths)+1)}
	for i, path := range paths {
		size, _ := regularSize(path)
		m.starts[i+1] = m.starts[i] + size
	}
	return m
}

func (m *readMeter) begin(file int) {
	m.at.Store(0)
	m.file.Store(int64(file))
}

func (m *readMeter) show() (stop func()) {
	if len(m.paths) == 0 || slices.ContainsFunc(m.paths, func(e datafile.Entry) bool { return e.Path == "-" }) && isTerminal(os.Stdin) { // someone is typing there
		return func() {}
	}
	return console.show(m.measure)
}

// measure goes over a table twice, since that is first read to check it.
func (m *readMeter) measure() progress {
	file := m.file.Load()
	p := progress{done: m.starts[file] + m.at.Load(), total: m.starts[len(m.paths)]}
	name := fileName(m.paths[file])
	if len(m.paths) > 1 {
		name = fmt.Sprintf("file %d of %d, %s", file+1, len(m.paths), name)
	}
	if p.text = "checking " + name; m.rows.Load() > 0 {
		p.text = fmt.Sprintf("%s rows read, in %s", humanize.Comma(m.rows.Load()), name)
	}
	return p
}

// showRunning follows a run to the end. Its total grows as one stage makes work for the next.
func showRunning(app *actors.App) (stop func()) {
	return console.show(func() progress {
		var lag int64
		for _, task := range app.Tasks() {
			lag += max(0, task.Lag)
		}
		done := app.Counters()["processed"]
		if waiting := app.Waiting(); waiting != "" {
			return progress{text: waiting}
		} else if done == 0 {
			return progress{text: "starting"}
		}
		return progress{done, done + lag, fmt.Sprintf("processing, %s records to go", humanize.Comma(lag))}
	})
}
