// Package transfer moves stores' files between nodes, over the cluster's authenticated calls.
// It judges nothing: a task's core decides which file is worth copying, and whether it can be trusted.
//
// There are two routes, which take store and partition in the query. A node answers 404 if it has no file to give, and
// 429 if it is sending as many as it may. It lends nothing until it has laid the job out, since its folder may hold
// state from before a reset.
//
//   - GET /state/1/offer gives JSON: topic (the checkpoint's topic id, in base64), next (the offset of each partition),
//     current (milliseconds since 1970) and rows.
//   - GET /state/1/file gives the file's summary, and then the bbolt key and value of each block of each run, in the
//     summary's order. Each part follows its length (4 bytes) and has at most 64 MiB. A run ends when it has its count
//     of rows. Free pages are not sent.
package transfer
