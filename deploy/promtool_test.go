package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// promtool runs Prometheus' checker. Without it the test is skipped, unless LEVADA_TEST_PROMTOOL is required.
func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("LEVADA_TEST_PROMTOOL") != "required" {
		t.Skip("promtool is not installed")
	}
	if out, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

func TestTheAlertsPassTheirTests(t *testing.T) {
	promtool(t, "test", "rules", "prometheus/alerts.test.yaml")
}

func TestTheScrapeConfigurationIsValid(t *testing.T) {
	promtool(t, "check", "config", "--syntax-only", "prometheus/prometheus.yaml") // the token's file is not here
}

func TestTheDashboardsQueriesAreValid(t *testing.T) {
	type object = map[string]any
	var rules []object
	for _, q := range queriesOf(t, "grafana/levada.json") {
		if !variable.MatchString(q.expr) {
			rules = append(rules, object{"record": "panel", "expr": strings.ReplaceAll(q.expr, "$__rate_interval", "1m")})
		}
	}
	text, err := yaml.Marshal(object{"groups": []object{{"name": "dashboard", "rules": rules}}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, text, 0o600))
	promtool(t, "check", "rules", "--lint=none", path)
}
