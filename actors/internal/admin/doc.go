// Package admin changes a job from outside, without being one of its nodes: it resets, rescales, backs up, restores
// and rebuilds it, and feeds its dead letters back.
//
// # Changes of state
//
// A rescale, a restore or a rebuild never alters a topic. It fills a new generation of topics, which is numbered after
// the manifest's edition so that no two attempts share one.
//
//  1. Fence <app>-@@change, and read the manifest. An earlier attempt that was only frozen can then commit nothing
//     more.
//  2. Amend the manifest with the change, and fence all tasks. No node runs while the change is there, and a task that
//     opens later reads it and stops.
//  3. Fill the new topics, and note the new offsets in the control topic, since the manifest and the offsets cannot
//     change at once.
//  4. Switch: amend the manifest to name the new topics. That fails if anyone has amended it since, as a node does that
//     gives the change up.
//  5. Commit the noted offsets, delete the old topics, and take the change out of the manifest. Anyone can repeat
//     these.
//
// Heartbeats make others wait meanwhile, but safety does not rest on them. A backup amends nothing: it checks
// afterwards that no offset and no log has moved.
//
// A rescale replays each old task's changelog into a scratch store, and hands each row to its key's new task by a rule
// for its kind of store. Unread repartition records are moved as they are, since to process them first would take them
// out of order with unread input. The new tasks take the earliest of the old clocks, and inherit how far each old task
// had closed its windows. A stage's era counts its rescales, so that a table can tell a sender from an earlier one with
// the same number.
//
// A rebuild runs the graph twice, to the same end of the input. The first run is a job of its own, <app>-g<number>,
// which fills the steps and collects what they would write to their sinks. After the switch the sinks get the
// difference. The second run is the job's, and brings the state that was kept to that end, with no records passing to
// the new state. If a kept step emits by time, both runs end with all partitions idle, and so with the same windows
// closed. The first run gives up no partition after 24 hours of silence, so it takes no window for final that the job
// could still correct.
//
// The difference takes in all the steps of the job that share a sink. If one writes rows there and another events, a
// key that neither has any more gets a tombstone. With a starting time, a table is still read whole; if its topic is
// too short for that, a stream is joined to the rows that it has now.
package admin
