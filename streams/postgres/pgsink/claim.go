package pgsink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/model/graph"
)

// claimLock is the advisory lock under which positions are made: "levada" in ASCII.
const claimLock = 0x6c6576616461

// behind is the offset of a new position whose table lacks rows from the logs before it. Every batch begins after that.
const behind = -1

// claim gives a log that is new to the table its positions, if the table's rows allow.
func (m *mapping) claim(ctx context.Context, tx pgx.Tx, b *graph.Batch) error {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(claimLock)); err != nil {
		return err
	}
	if !m.hasPositions { // which a user who may not create tables can see to beforehand
		if _, err := tx.Exec(ctx, "CREATE TABLE IF NOT EXISTS "+m.positions()+createPositions); err != nil {
			return err
		}
		m.hasPositions = true
	}
	// The locks wait for any batch of an earlier log, which may be on its way from a node that was only frozen.
	all, err := m.readPositions(ctx, tx, "AND sink NOT LIKE $2 FOR UPDATE", "%"+redriven)
	if err != nil {
		return err
	}
	own := history(slices.DeleteFunc(slices.Clone(all), func(p position) bool { return p.job != b.Job || p.sink != m.Name }))
	if !b.Redriven && !slices.ContainsFunc(own, func(p position) bool { return p.log == b.Log }) {
		if err := m.takeOver(ctx, tx, b, all); err != nil {
			return err
		}
	}
	first := 0
	if slices.ContainsFunc(b.Follows, own.lacks) {
		first = behind
	}
	_, err = tx.Exec(ctx, "INSERT INTO "+m.positions()+" (target, job, sink, log, partition, mode, next_offset) "+
		"SELECT $1, $2, $3, $4, generate_series(0, $5::integer - 1), $6, $7::bigint ON CONFLICT DO NOTHING",
		m.name, b.Job, m.nameFor(b), b.Log, b.Partitions, m.mode(), first)
	return err
}

// lacks reports whether the table is behind where a job had come in an earlier log.
func (h history) lacks(s graph.Stretch) bool {
	if p := h.of(s.Place); p != nil {
		return p.next < s.Offset && !p.accepted
	}
	return s.Offset > 0
}

// takeOver closes the logs that cannot write the table beside a batch's. Only sinks that append can share one.
func (m *mapping) takeOver(ctx context.Context, tx pgx.Tx, b *graph.Batch, all []position) error {
	for _, p := range all {
		if same := p.job == b.Job && p.sink == m.Name; p.closed || !same && !m.Upsert && p.mode == m.mode() {
			continue
		}
		if err := m.checkRival(ctx, tx, b, p); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "UPDATE "+m.positions()+" SET closed = true, accepted = false WHERE target = $1 "+isPosition, m.name, p.job, p.sink, p.log, p.partition)
		if err != nil {
			return err
		}
	}
	if b.Follows != nil {
		return nil
	}
	return m.forgetSpellings(ctx, tx)
}

func (m *mapping) checkRival(ctx context.Context, tx pgx.Tx, b *graph.Batch, p position) error {
	goesOn := func(s graph.Stretch) bool { return s.Log == p.log && s.Partition == p.partition && p.last < s.End }
	switch {
	case p.accepted || slices.ContainsFunc(b.Follows, goesOn):
		return nil
	case p.job != b.Job || p.sink != m.Name:
		return hopeless("the sink %q of job %q writes it too, and with upserts each would overwrite and delete the other's rows. "+
			"Give this sink a table of its own or, if that one is gone for good, run: %s", p.sink, p.job, m.accept(p.job))
	case b.Follows != nil:
		return hopeless("it has rows that the job wrote after the backup from which it has been restored, and that would come again. "+
			"Restore the database to the time of that backup or, to have them written again, run: %s", m.accept(p.job))
	}
	var hasRows bool
	if err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+m.quoted()+")").Scan(&hasRows); err != nil || !hasRows && b.From == 0 {
		return err
	}
	return hopeless("it was written by another run of the job, and this one cannot tell which rows it has. If the job has been reset or is being rebuilt, "+
		"so that all rows come again, empty the table. To write on top of what is there, which may double rows or leave stale ones, run: %s", m.accept(p.job))
}

// check refuses a batch that does not follow on from its position.
func (m *mapping) check(p *position, b *graph.Batch) error {
	switch {
	case p.closed:
		return hopeless("another run or sink has taken it over, such as a rebuild that was given up; to write it again, empty it and rebuild %s", m.Name)
	case p.next < b.From && !p.accepted:
		return hopeless("it lacks rows that the job has written, as when its database has been restored to an earlier moment or is another one: "+
			"its position in partition %d is %d, and the job's is %d. To write all rows again, empty it and rebuild %s. To go on without them, run: %s",
			p.partition, p.next, b.From, m.Name, m.accept(p.job))
	}
	return nil
}

// accept returns the statement by which a user lets a job go on.
func (m *mapping) accept(job string) string {
	return fmt.Sprintf("UPDATE %s SET accepted = true WHERE target = '%s' AND job = '%s'", m.positions(), strings.ReplaceAll(m.name, "'", "''"), job)
}

// hopelessError is one that no retry can cure.
type hopelessError struct{ error }

func hopeless(format string, args ...any) error { return hopelessError{fmt.Errorf(format, args...)} }
