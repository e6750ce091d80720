// Package changelog is a task's transactional producer. One transaction holds the task's
// outputs, its changelog records and its input offsets, so all of them count or none does.
// The transactional id is also the only fence between two nodes that both think they own a task.
//
// [Commit] has the order of a transaction's requests, and a [Producer] sends them to Kafka.
// A transaction costs the brokers much whatever it holds, so a node's tasks share one when they can, in its [Lane].
//
// This package is for Levada's own use, and may change.
//
// # Shared transactions
//
// A transaction is five requests in four steps. The lane in which a node's tasks share one is a producer with the id
// <app>-@@<node>.<number>, which is never used again once it has failed. It commits in rounds: it calls the tasks that
// have something to commit, waits up to 10 ms for each next one, and puts all that they write to one partition in one
// batch. Each task keeps its own producer too, for its fence and to commit alone. These rules keep the fence whole:
//
//   - A task joins a lane by a commit under its own id, whose offsets name the lane. Whoever fences that id then finds
//     the name, however many owners have died in between, and a task that has been fenced can join no other lane.
//   - A lane is recorded in the control topic before any task joins it, so that an upgrade, a reset, or a task whose
//     offset was set by hand can fence all lanes.
//   - A task that opens on the lane's own node does not fence the lane, which would fail the node's other tasks. It
//     waits for the commit that its predecessor left there.
//   - If a lane fails before EndTxn, nothing can have been committed. The lane is fenced and each task commits alone,
//     so only the task that was fenced, or whose record was refused, fails.
//   - The same is done when the transaction is not filled within 2 s, or up to 10 s on a slow broker. A partition that
//     takes no writes then holds up only its own task.
//   - If EndTxn fails, the tasks in that transaction are replaced, since only the log knows the outcome.
//   - A commit of 2 MiB goes alone, so that it runs beside the others. So does one commit of each task in an hour,
//     because Kafka forgets an id that is not used.
//
// Nothing here needs the broker to check that a write belongs to an open transaction, as Kafka does from 3.6 on: a task
// commits only once every write is acknowledged, and never aborts but by a new fence.
//
// # How often tasks commit
//
// Unless the user sets the interval, it follows the load.
//
//   - Usually a commit comes every 31 ms, or 0.2 ms for each partition written if that is more. After a pause the first
//     comes at once.
//   - On a trickle, after 50 commits in a row, one comes every 250 ms, and one more for each 64 records in and out. The
//     usual interval still holds while the watermark is within 500 ms of the close of a final window, and so always for
//     final sessions and sliding windows.
//   - A task that is behind, or whose senders are, waits 1 ms for each 50 offsets of lag, up to a second. It also goes
//     along with the commit of a task whose memory is full.
//   - When only time has moved, a task commits every second if tasks downstream go by that time. Otherwise it waits a
//     second for each task of its stage, up to 40 s.
//
// A record that is fetched long before a round comes out no sooner. So steady input is fetched, and the senders'
// offsets are read, once just before each round. A quiet partition is in a long poll of up to 2 s.
package changelog
