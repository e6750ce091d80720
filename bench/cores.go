package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
)

const twoCores, oneCore = "Two cores", "One core"

var throughputRow = row{"Records a second", 0, func(m measurement) float64 { return float64(m.records) / m.wall.Seconds() }}

// cores runs the JSON sum as on a machine with two cores, and as on one with one.
var cores = benchmark{
	size:      size{Records: 5_000_000, WarmUp: 1_000_000, Repeats: 3},
	workloads: just(levadaOnly(jsonSum)),

	run: func(ctx context.Context, s session, ws []workload) error {
		allowed := procField("/proc/self/status", "Cpus_allowed_list")
		usable := coresIn(allowed)
		if len(usable) < 2 {
			return fmt.Errorf("it needs two cores, and may use only %q", allowed)
		}
		w := ws[0]
		// A whole rehearsal, or the broker's compiler would take a share of the cores in the first run.
		fmt.Fprintln(s.progress, "rehearsing")
		if _, err := s.trial(ctx, w, s.levada(w), s.WarmUp, s.Records); err != nil {
			return err
		}
		given := map[string]string{twoCores: usable[0] + "," + usable[1], oneCore: usable[0]}
		columns, err := s.takeTurns([]entrant{{title: twoCores}, {title: oneCore}}, throughputRow, func(e entrant) (measurement, error) {
			if err := s.confineBroker(given[e.title]); err != nil {
				return measurement{}, err
			}
			m, err := s.trial(ctx, w, confined(s.levada(w), given[e.title]), s.WarmUp, s.Records)
			return m, errors.Join(err, s.confineBroker(allowed))
		})
		if err != nil {
			return err
		}
		s.raceHeading("Sum of a JSON field by key, with Levada and the broker on the same two cores, and on the same one")
		return report(s.out, []row{throughputRow, rateRow, engineCoresRow, brokerCoresRow}, columns)
	},
}

func levadaOnly(w workload) workload {
	w.java, w.flink = "", ""
	return w
}

func secondCoreGain(tables []table) float64 {
	return median(tables, throughputRow.label, twoCores) / median(tables, throughputRow.label, oneCore)
}

// coresIn spells out a list such as 0-2,6.
func coresIn(ranges string) (all []string) {
	for _, span := range list(ranges) {
		var from, to int
		_, _ = fmt.Sscanf(span, "%d-%d", &from, &to) // A single core leaves to at 0.
		for core := from; core <= max(from, to); core++ {
			all = append(all, strconv.Itoa(core))
		}
	}
	return all
}

// confined starts an engine on some cores, from which Go takes its number of threads.
func confined(e engine, cores string) engine {
	free := e.command
	e.command = func(j job) *exec.Cmd {
		plain := free(j)
		cmd := exec.Command("taskset", append([]string{"--cpu-list", cores}, plain.Args...)...)
		cmd.Env = plain.Env
		return cmd
	}
	return e
}

// confineBroker moves all of the broker's threads to some cores. It leaves the user's cluster alone.
func (r *rig) confineBroker(cores string) error {
	if r.brokerPID == 0 {
		return nil
	}
	var out []byte
	var err error
	for range 3 { // It fails if a thread ends meanwhile.
		if out, err = exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(r.brokerPID)).CombinedOutput(); err == nil {
			return nil
		}
	}
	return fmt.Errorf("moving the broker to cores %s with taskset: %w\n%s", cores, err, out)
}
