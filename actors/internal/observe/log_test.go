package observe

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheLatestWarningsAreKeptWhateverTheHostLogs(t *testing.T) {
	var recent recentErrors
	var host strings.Builder
	logger := recent.tap(slog.New(slog.NewTextHandler(&host, &slog.HandlerOptions{Level: slog.LevelError}))).With("task", "n-0")
	for i := range keptErrors + 9 {
		logger.Warn("skipped", "offset", i)
		logger.Info("fine")
	}
	logger.Error("failed", "offset", keptErrors+9)

	kept := recent.list()
	if len(kept) != keptErrors || strings.Count(host.String(), "\n") != 1 || !strings.Contains(host.String(), "msg=failed task=n-0") {
		t.Fatalf("kept %d, and the host got %q", len(kept), host.String())
	}
	for i, l := range kept {
		if diff := cmp.Diff([][2]string{{"task", "n-0"}, {"offset", strconv.Itoa(10 + i)}}, l.Details); diff != "" {
			t.Fatal(diff)
		}
	}
}
