//go:build unix

// Faults kills, freezes and cuts off real nodes and brokers, and checks that no result was lost, doubled or reordered.
// With -soak it checks instead that a node's use of resources levels off. docs/benchmarks.md has the results.
//
//	go run ./bench/faults -faults 200 -seed 1
//	go run ./bench/faults -soak 30m
//
// It needs Linux, a JDK 17 or later, and Maven the first time. On a failure it exits with 1 and keeps the nodes' logs and
// folders. After faults it also keeps journal.gz, with every record and marker of the job's topics. The seed chooses the
// faults and the input, but not the timing, so a failure may not repeat. CI runs eight short faults.
//
// # The job
//
// Three node processes with one standby run it, on topics of three partitions, and commit every 250 ms. It has four parts:
//
//   - Bank transfers, up to 200 a second among 30 accounts, each a debit and a credit through a repartition. Each of those
//     must give one update, with the exact balance, in the order of its source partition. So money is conserved.
//   - A count of those by account, in final windows of 2 s. Each closed window must come out once, in order, with the exact count.
//   - A foreign-key join of orders to customers, with about 60 changes a second, deletions among them. Each result must join rows
//     that existed, be no older than the one before, and repeat only as often as its order changed. The last must join the last rows.
//   - Queries of three balances through each node, up to 90 a second, a quarter of which allow stale answers. Each answer must be a
//     committed balance. Unless it may be stale, it must be no older than any such answer that came before it was asked for.
//
// At the end the topics are read with franz-go, which shares no code with Levada's client. The inputs must hold exactly what
// was sent, and every node must give each account's last balance. A node that ends with an error fails the run, as does a wait of
// three minutes for the job to recover. The checker's own tests give it spoiled histories.
//
// # The faults
//
// Three Apache Kafka brokers run with replication 3 and min.insync.replicas=2. They roll segments every 5 s, clean a log that is
// 1% dirty, and keep tombstones for a minute. A run passes only if it sees records vanish from the control topic and from each changelog.
//
//	Victim  Fault                                                     Lasts up to
//	node    killed, and started on its folder or on an empty one      3 s
//	node    frozen by SIGSTOP                                         4 s
//	node    cut off from Kafka, and unreachable by the other nodes    4 s
//	node    cut off from Kafka alone                                  12 s
//	node    every connection to Kafka is closed                       2 s
//	node    300 ms from Kafka, and throttled to 16 KiB a second       8 s
//	broker  killed, or wiped of all its partitions                    4 s, and a restart
//	broker  frozen, or unreachable by clients and the other brokers   14 s
//
// What was sent during a cut arrives after it, as a zombie's requests would. Faults come in rounds of eight, up to 1 s apart,
// without waiting for recovery. The fourth is a broker's, and the nodes' go on during it. Between rounds every replica gets back
// in sync and the job catches up.
//
// A broker must be back in sync within the minute for which tombstones are kept, so leave the machine idle. One that takes longer
// may miss the marker of a transaction, which the others have compacted away. Once it leads again, restores wait for that
// transaction for ever, and the run fails.
//
// The faults do not cover a loss of power, since a killed process leaves the page cache whole; two brokers down at once; or the
// loss of a controller's log. A process that is unreachable can still open connections of its own to its peers.
//
// # The soak
//
// The same job runs on one broker, at 80 transfers a second, over few enough keys that its state stops growing. Two nodes live
// throughout. A third joins with an empty folder, takes tasks, and goes: twice by SIGTERM, then by SIGKILL.
//
// Each time the two are alone again, each reports its live heap, goroutines, open files and bytes on disk. The median of the last
// third of the samples may exceed that of the middle third by 5%, plus 512 KB of heap, 2 goroutines, 2 files or 256 KB of disk.
// The history is checked as after faults.
package main
