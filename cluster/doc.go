// Package cluster lets several nodes of an app share its tasks. A program needs only [Config], which says where a
// node listens and how nodes trust each other; nothing else in it is promised.
//
// Gossip proposes and Kafka decides. Heartbeats, claims on tasks and the assignment are records in the app's control
// topic, on which each node's [Coordinator] acts. Gossip adds who is alive and how fresh their copies of state are. It
// shares one port with the calls by which nodes pass queries on.
//
// # Who runs a task
//
// The safety of the data rests on Kafka's transactional fence alone. All that follows is for progress, and so that
// queries never go back in time. The Coordinator is a value that is stepped, and a [Member] drives it.
//
//  1. Each node writes a heartbeat to the control topic every 250 ms, or 500 ms while it is alone, on connections of
//     its own, and reads everyone's.
//  2. The oldest live node runs [Assign], a pure function, and writes the result to the control topic.
//  3. A node claims a task that is assigned to it once the holder has released it or is gone. Claims and assignments
//     are numbered, and of those with one number the first in the log wins. Each has a key of its own, so that
//     compaction cannot drop the winner.
//  4. The node fences the task only after it has read its claim back, and only while its lease lasts.
//
// # Leases
//
//   - A lease is counted from the sending of a heartbeat that the node has since read back, because no rival claim lay
//     before that heartbeat. It lasts for what the heartbeat states: usually 1 s, or 1.5 s for a node that is alone.
//   - The control topic is not compacted within 2 minutes of its end, so that a rival claim is still there when a slow
//     node reads up to its own heartbeat.
//   - A node that takes a task by force waits until 200 ms after the lease of the last owner's last heartbeat, which
//     may have landed just before the claim. It does not hand the task on before then, and its heartbeat says that it
//     is taking over, since a third node would not know about that lease.
//   - A claim to a task that some later assignment has lacked gives no right to answer queries. Otherwise a node that
//     was cut off during an upgrade would answer from a stage that no longer exists.
//   - Another node's silence counts only while the observer's own heartbeats come back, since in an outage everyone is
//     silent.
//   - A node is gone at once when a later one holds its state folder, whose lock proves that it has ended.
//   - An owner without a lease that finds input missing does not end the job, since its successor may have purged that
//     input.
//
// # On the wire
//
// Each end of a TCP connection first sends a greeting, the dialler first: 0x00, "LVD", the version (1), 'g' for gossip
// or 'c' for calls, flags (1 for a secret, 2 for certificates), and the first 8 bytes of the SHA-256 of the app's name
// and of the control topic's id. With a flag set, TLS follows, and in it each end's HMAC of the session. Then comes
// memberlist's protocol, or HTTP/1.1.
//
// A node's report of its copies is the version (1) and then JSON: the node, a number that rises with each report, and
// for each stage and partition a staleness from 0 (warm) to 64 (on disk).
//
// # Limits of the port
//
//   - It takes 1,024 connections, or an eighth of the process's limit on open files if that is fewer. One more closes
//     the connection that has been idle longest.
//   - A node opens 64 connections to each other node, 8 for scans and 8 for copies. Further calls wait, and an idle
//     connection closes after a minute.
//   - A handshake may take 3 s. A call may take a minute, with 1 MiB of headers, 16 MiB of request and 256 MiB of
//     response.
//   - A copy of a store has no limit on its size or time while it moves, but one row may have only 64 MiB. A node sends
//     4 copies at once.
//   - An exchange of gossip over TCP may take 5 s and 20 MiB, and a datagram has at most 4 KiB. A report has at most 4
//     MiB, which holds 10,000 tasks or more.
package cluster
