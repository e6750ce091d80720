package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/levada-streams/levada/actors"
)

// redrawEvery is also how long work goes on before it gets a bar.
const redrawEvery = 200 * time.Millisecond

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

// line fits in fewer columns than the terminal has, since a line that wraps cannot be erased.
func (p progress) line(columns int) string {
	const cells = 24
	line := printable(p.text)
	if p.total > 0 {
		share := min(1, max(0, float64(p.done)/float64(p.total)))
		line = fmt.Sprintf("[%-*s] %3d%% %s", cells, strings.Repeat("=", int(share*cells)), int(share*100), line)
	}
	shown := []rune(line)
	for len(shown) > 0 && shownWidth(string(shown)) >= columns {
		shown = shown[:min(len(shown), columns)-1]
	}
	return string(shown)
}

// show keeps a bar on a terminal until stop is called, which may be done again. Another goroutine calls measure.
func (s *screen) show(measure func() progress) (stop func()) {
	if s.width() == 0 {
		return func() {}
	}
	stopped := make(chan struct{})
	var drawer sync.WaitGroup
	drawer.Go(func() {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				line := measure().line(s.width())
				s.mu.Lock()
				s.draw(line)
				s.mu.Unlock()
			case <-stopped:
				_, _ = s.Write(nil)
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawer.Wait()
	})
}

// showReading follows a file that is being loaded. A table is read twice, first to check it.
func showReading(in *os.File, name string, rows *atomic.Int64) (stop func()) {
	if term.IsTerminal(int(in.Fd())) { // someone is typing there
		return func() {}
	}
	return console.show(func() (p progress) {
		if p.text = "checking " + name; rows.Load() > 0 {
			p.text = fmt.Sprintf("%s rows read from %s", humanize.Comma(rows.Load()), name)
		}
		if info, err := in.Stat(); err == nil && info.Mode().IsRegular() {
			p.total = info.Size()
			p.done, _ = in.Seek(0, io.SeekCurrent)
		}
		return p
	})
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
