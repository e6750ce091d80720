// Package sim simulates a cluster that runs a job. The coordinators, supervisors, exchanges and task cores are those that ship.
// Package broker stands for Kafka, and each request to it is an effect of its own that may be slow, lost, unanswered or late.
// All chance comes from a seed.
//
// Up to four nodes run on one goroutine, in simulated time. A seed chooses a job (a ledger with deletions, final
// windows or a table join), its settings and its faults:
//
//   - Between any two effects a node may crash, with its disk or without, freeze, lose Kafka or gossip, or leave.
//     Others join. A task may fail alone, with its commit in flight.
//   - A flush may stop halfway. Changelogs are compacted, and their tombstones expire.
//   - The ledger's topic may grow or get a misplaced key, which causes the switch to forwarding.
//   - A task that opens may read from a deposed leader or coordinator, or be overtaken by a zombie whose fence comes
//     late or by a new version of the job.
//   - Someone may delete the start of a changelog. The job must then end with that cause, or still be right.
//
// Throughout, no task may have two holders, and no current query may give less than an earlier one. Once the faults
// stop the job must finish, and its committed output and its state must match a plain computation.
//
// Further tests break the driver on purpose and expect a failure, which shows that the checks can fail. They restore
// before the fence, send a commit again, let the checkpoint run ahead of the commit, or blind one of the five checks of
// a task that opens. They leave a lane unfenced, do not wait for the node's own, use one without joining it, or commit
// alone after an unknown outcome.
//
// The simulation leaves out bbolt, copies from peers, global tables, runs to the end, dead letters, full disks and
// expired offsets. Its broker refuses a write outside an open transaction, as Kafka does from 3.6 on.
package sim
