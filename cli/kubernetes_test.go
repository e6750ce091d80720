//go:build unix

package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

const manifests = "../deploy/kubernetes"

// podSpec has what it takes to act as Kubernetes does. The module in deploy/schemas checks the rest.
type podSpec struct {
	Grace      int `yaml:"terminationGracePeriodSeconds"`
	Containers [1]struct {
		Args []string
		Env  []struct{ Name string }
		// Ports and Mounts are the container's, and the test puts others in their place.
		Ports []struct {
			Name   string
			Number string `yaml:"containerPort"`
		}
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
		Startup   httpProbe `yaml:"startupProbe"`
		Liveness  httpProbe `yaml:"livenessProbe"`
		Readiness httpProbe `yaml:"readinessProbe"`
		Lifecycle struct {
			PreStop struct{ Sleep struct{ Seconds int } } `yaml:"preStop"`
		}
	}
	Volumes []struct {
		Name      string
		ConfigMap any `yaml:"configMap"`
		Secret    struct{ Items []struct{ Path string } }
	}
}

type httpProbe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

const podSecret = "0123456789abcdef"

// command returns the container's command line, with new volumes, and with addresses on loopback.
func (s podSpec) command(t *testing.T, brokers []string) call {
	container := s.Containers[0]
	var places []string
	for _, mount := range container.Mounts {
		dir := t.TempDir()
		places = append(places, mount.Path, dir)
		for _, volume := range s.Volumes {
			if volume.Name != mount.Name {
				continue
			} else if volume.ConfigMap != nil {
				rig.Must(t, os.CopyFS(dir, os.DirFS(manifests)))
			}
			for _, item := range volume.Secret.Items {
				rig.Must(t, os.WriteFile(filepath.Join(dir, item.Path), []byte(podSecret), 0o400))
			}
		}
	}
	for _, variable := range container.Env {
		places = append(places, "$("+variable.Name+")", "127.0.0.1")
	}
	ports := map[string]string{}
	for _, port := range container.Ports {
		ports[port.Name] = "0.0.0.0:" + port.Number
	}
	for _, probe := range []httpProbe{container.Startup, container.Liveness, container.Readiness} {
		equal(t, ports[probe.Get.Port], ports["http"])
	}
	args := slices.Clone(container.Args)
	for i, arg := range args {
		switch flag, value, _ := strings.Cut(arg, "="); {
		case flag == "--brokers":
			args[i] = flag + "=" + strings.Join(brokers, ",")
		case flag == "--http" && value == ports["http"], flag == "--gossip" && value == ports["gossip-tcp"] && value == ports["gossip-udp"]:
			args[i] = flag + "=127.0.0.1:0"
		case hostAndPort.MatchString(value):
			t.Fatalf("%s is not among the container's ports", arg)
		default:
			if at := strings.IndexAny(arg, "/$"); at >= 0 {
				args[i] = arg[:at] + replaceStart(t, arg[at:], places)
			}
		}
	}
	return levada(args...)
}

// replaceStart replaces the first of the pairs with which a path or a variable starts.
func replaceStart(t *testing.T, text string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if rest, found := strings.CutPrefix(text, pair[0]); found {
			return pair[1] + rest
		}
	}
	t.Fatalf("%s is in no volume, and is no variable", text)
	return ""
}

var servedAtInJSON = regexp.MustCompile(`serving HTTP on ([^"]+)"`)

type pod struct {
	*process
	address string
}

func startPod(t *testing.T, command call) pod {
	p := command.start(t)
	p.until("it served HTTP", func() bool { return servedAtInJSON.MatchString(p.stderr.String()) })
	return pod{p, servedAtInJSON.FindStringSubmatch(p.stderr.String())[1]}
}

// passes asks as Kubernetes does, without the token.
func (p pod) passes(probe httpProbe) bool {
	status, _ := fetchRoute(p.t, p.address, probe.Get.Path, "")
	return status == http.StatusOK
}

// asked returns a pod's answer, which is empty if there is none.
func asked[Answer any](p pod, path string) (answer Answer) {
	if status, body := fetchRoute(p.t, p.address, path, podSecret); status == http.StatusOK {
		rig.Must(p.t, json.Unmarshal([]byte(body), &answer))
	}
	return answer
}

// awaitShares waits until that many nodes run all of the job's tasks, each of them some.
func (p pod) awaitShares(nodes, tasks int) {
	p.t.Helper()
	p.until("the nodes shared the tasks", func() bool {
		owners, running := map[string]bool{}, 0
		for _, task := range asked[actors.Status](p, "/v1/status").Tasks {
			if task.Phase == "running" {
				owners[task.Node] = true
				running++
			}
		}
		return len(owners) == nodes && running == tasks
	})
}

func TestTheKubernetesManifestRunsAJobAndHandsItOver(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(manifests, "statefulset.yaml"))
	rig.Must(t, err)
	var set struct {
		Spec struct {
			Replicas int
			Template struct{ Spec podSpec }
		}
	}
	rig.Must(t, yaml.Unmarshal(text, &set))
	spec, container, brokers := set.Spec.Template.Spec, set.Spec.Template.Spec.Containers[0], kafkatest.Cluster(t, 3).Addrs()

	// A node that waits, here for its input topic, must get no queries and must not be restarted.
	var commands []call
	var pods []pod
	for range set.Spec.Replicas {
		command := spec.command(t, brokers)
		p := startPod(t, command)
		equal(t, []bool{p.passes(container.Startup), p.passes(container.Liveness), p.passes(container.Readiness)}, []bool{true, true, false})
		commands, pods = append(commands, command), append(pods, p)
	}
	const tasks, clicksOnHome = 2 * 3, 4 // two stages of three partitions; in the file
	sent, stays, goes := 0, pods[0], pods[1]
	click := func() {
		levada("produce", "clicks", "../examples/clicks/clicks.csv", "--key", "value.user", "--partitions", "3", "--brokers", strings.Join(brokers, ",")).exits(t, 0)
		sent += clicksOnHome
		stays.until("it had counted each click once", func() bool {
			return asked[struct{ Value struct{ Clicks int } }](stays, "/v1/stores/clicks-per-page/%2Fhome").Value.Clicks == sent
		})
	}
	click()
	for _, p := range pods {
		p.until("it was ready", func() bool { return p.passes(container.Readiness) })
	}
	stays.awaitShares(len(pods), tasks)

	name := asked[actors.Status](goes, "/v1/status").Node
	grace, cancel := context.WithTimeout(t.Context(), time.Duration(spec.Grace-container.Lifecycle.PreStop.Sleep.Seconds)*time.Second)
	defer cancel()
	select {
	case <-goes.signal(syscall.SIGTERM).Done():
		goes.exits(0)
	case <-grace.Done():
		t.Fatal("the grace period is over, and Kubernetes would kill the node")
	}
	stays.until("it knew that the node had handed its tasks over", func() bool {
		return slices.ContainsFunc(asked[struct{ Events []events.Event }](stays, "/page/overview").Events, func(e events.Event) bool {
			return slices.ContainsFunc(e.Moves, func(m events.Move) bool { return m.From == name && m.Why == events.OwnerLeft })
		})
	})
	stays.awaitShares(len(pods)-1, tasks)
	click()

	back := startPod(t, commands[1])
	back.until("it was ready", func() bool { return back.passes(container.Readiness) })
	stays.awaitShares(len(pods), tasks)
	click()
}
