// Package state keeps the stores of a task: what it has written and not yet committed, what is
// committed and not yet flushed, a cache, and under them an [Engine].
//
// An application needs this package only to choose an engine, [Bolt] or [Memory], or to bring its own.
// Package statetest checks an engine against the contract.
//
// # How Bolt writes
//
// A flush adds a sorted run to each segment that it writes to, in transactions of about 1.5 MB with the checkpoint in
// the last. After a crash the rows may be ahead of the checkpoint, and the replay repairs that. A process runs one more
// flush at once than it has cores, and the others wait their turn.
//
// When about four runs of one size have piled up, or a quarter of a segment's rows are deletions, the flush merges
// them. A merge needs room on disk for a second copy of its runs, and the flush lasts until it is done. A flush that
// fails is tried again each second, and first finishes any merge that had no room.
//
// A replay lets sixteen runs pile up, so that the task starts sooner. Once an owner's replay has outgrown memory, its
// rows go from each fetch to the next flush without being cached, and the task starts when the last of them are on
// disk. A standby answers queries, so its rows always pass through the cache.
//
// Each run has a Bloom filter in memory, of 2 to 4 bytes a row, or twice that for windows and joins. Filters count
// against the memory budget. Beyond a third of a task's cache they are halved, and more reads reach the file. While a
// run is being merged or checked, its filter is whole and is not counted.
//
// # How Bolt finds damage
//
// Opening a file reads all of it. Each page must be either free or in the tree, keys must be in order, each block must
// match its checksum, and each run its count and sum. A file that fails, or that has rows but no checkpoint, is deleted
// and restored from the changelog. If only bbolt's newer meta page is damaged, the file opens as it was one transaction
// earlier, and the replay brings the rest. BenchmarkCheckFile measures the check.
//
// While a file is open, each read checks its block's checksum, and that the block's bounds take in the key that was
// sought. So a block that is changed or lost is an error, never a wrong or missing value. A write first checks the
// pages that it will free. Whether a record or a query finds the damage, the task deletes its files and is replaced,
// and queries wait for that.
//
// Two rare kinds of damage to an open file are found only at the next start. A page that points to itself overflows
// bbolt's stack, which ends the process. Losing both meta pages in the middle of a flush can leave that task stuck
// until the node is restarted.
package state
