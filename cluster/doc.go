// Package cluster lets several nodes of an app share its tasks. A program needs only [Config], which says where a
// node listens and how nodes trust each other; nothing else in it is promised.
//
// Gossip proposes and Kafka decides. Heartbeats, claims on tasks and the assignment are records in the app's control
// topic, on which each node's [Coordinator] acts. Gossip adds who is alive and how fresh their copies of state are. It
// shares one port with the calls by which nodes pass queries on.
package cluster
