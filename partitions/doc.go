// Package partitions is the task core: the one place that decides, for one partition of a
// stage, the order of fence, replay, process, commit and flush.
//
// A [Task] is a value that you step. It starts no goroutine, reads no clock and does no I/O
// but on its own files. Package actors performs its work on Kafka and disk, and package
// streamtest in memory.
//
// Programs use those two. This package is for Levada's own use, and may change.
//
// # The life of a task
//
// Package supervisor and the task share these steps, whose order matters.
//
//  1. Fence the transactional id <app>-@<stage>-<partition> with InitProducerId. That settles the last owner's
//     transaction, and stops that owner from committing again.
//  2. Read the control topic, and stop if the manifest no longer has the task's stage. An upgrade fences the stages
//     that it removes, but nobody would fence a task whose own fence came after that.
//  3. Fence the shared producer (the lane, in package changelog) that the committed offsets name, since the last owner
//     commits there too.
//  4. Read the committed offsets, and then the ends of the changelogs. Before the fences, both could still move.
//  5. If input seems to be lost, commit its offset again, with the check that it is the latest: the offset may have
//     come from a deposed group coordinator, or a zombie may just have read and purged that input. If a changelog
//     starts late, read the job's record of its purges, which is written before each purge is made.
//  6. Replay each changelog to its high watermark, judged by the fetch position. The last offsets may be transaction
//     markers, and committed records may lie behind a dead writer's open transaction.
//  7. Write to each changelog a record that changes nothing. It must land where the replay ended. A deposed leader can
//     give readers an old end, and only a write is sure to reach the true one.
//  8. Write the offsets in the same transaction, and read them again. They must be those that the task resumed from,
//     since a deposed group coordinator can give old offsets too.
//  9. Commit, and then mark the inputs as started in the control topic. A marked input that has no offset has lost it,
//     and must not be read from the start again.
//
// Only then does the task process records and answer queries. To close, it commits and leaves the lane, so that the
// next owner's fence disturbs no other task. It then notes its offsets in the control topic, where they stand in for
// offsets that Kafka expires, and flushes.
//
// There is one way to recover. A commit whose outcome is unknown is never sent again: the task stops, the supervisor
// starts another after a jittered back-off of 50 ms to 10 s, and the log decides what was committed. protoactor's own
// restart is not used, because it would hand the old actor's queued batches to the new one.
//
// A store is restored from the start of its changelog when its file is damaged, when the changelog has another topic
// id, or when the file's checkpoint is before the log's start or older than its delete.retention.ms. A log that ends
// before the checkpoint, or before where the committed offsets say that it reaches, has lost records, which ends the job.
//
// # Order and watermarks between tasks
//
// A repartition record carries its position: the watermark of its source partition, and its origin there. Each sender
// writes in order of position. The reader keeps a queue for each sender, and takes the earliest head once no sender can
// still write an earlier one. Order is skipped for a final count with a stated grace, which cannot show it, and on a
// cycle, as in a foreign-key join, where the wait would never end.
//
// A sender with nothing to send writes nothing. It states its position and watermark in the metadata of its committed
// offsets, and a reader that needs them makes a survey: it lists the ends of its own partitions, reads the offsets of
// the senders on other nodes, and lists the ends again. The ends tell the reader which records it must have fetched
// before it believes a sender, and whether that sender has input left. A node makes one survey for all of its tasks. A
// task that gets no records has the senders' offsets read twice a second, and makes a survey only when those have
// changed.
//
// Records that wait for their turn are not state. The reader commits the offset of the earliest one, with a note of
// what it has taken beyond that, and reads them again after a crash. So no sender is ever paused. What does not fit in
// memory goes to unnamed files.
//
// Each step has two times. Its watermark passes over idle partitions, and says when to emit. Its safe time waits for
// them, and says when state may be dropped. Whether a record is late is judged by a third time, that of its own source
// partition, which travels with it.
//
// A slow call (MapAsync) comes straight after a repartition, so the task can read ahead and start calls without running
// an operator. It takes a record only once that record's call has ended, and stores nothing about calls.
//
// # Copying state from a peer
//
// A peer's file holds only what Kafka has committed, as a local file does. So a copy is just another way to get a local
// file, and the checks above still decide whether it is used.
//
//  1. Check the local file, empty it if it is unfit, and begin the replay. Lost history is thus found first, and a file
//     of an older topic counts as none.
//  2. Meanwhile ask the task's owner and standbys for their checkpoints, and failing those, all other nodes. A silent
//     node then costs no time. A running copy is preferred because it has been checked against the log, which a file
//     that was merely kept has not.
//  3. Stop the replay, which would compete for the CPU, and receive the best file under another name, so that a crash
//     leaves no half file to open.
//  4. Sync the copy and check it like any file that is opened. The sender's disk, the transfer and this disk may each
//     have damaged it.
//  5. Read the offsets and the logs' ends again, since an earlier end says nothing about what the peer has flushed
//     since.
//  6. Drop the copy unless it has the log's topic id and a checkpoint between the log's start and end. Under the
//     store's own name, a file that is ahead of the log would end the job as lost history.
//  7. Drop it too if it is behind and older than half of delete.retention.ms: it may lack deletions, and another
//     machine's clock has dated it. Drop the copy of a table that is restored from its source if it is past the
//     committed offset, since that input has yet to be processed.
//  8. Rename it over the local file, make the usual checks, and replay the tail. A crash leaves the old file or the new
//     one.
//
// A standby that is promoted goes on with its copy. A failed copy is never a failure of the task.
//
// # Memory
//
// A node's memory budget is split equally among the tasks and standbys that it has at the time. Of each share, 5/16 is
// for state, 1/9 for output that is being written or committed, 1/16 for records that wait for their turn, and 1/16,
// but at least 16 KB a partition, for fetched input. A task with little room for output borrows what its state leaves.
// The rest is left to Go's collector and to requests in flight. On a backlog, a fetch names only as many partitions as
// its response has room for a batch of.
package partitions
