app: a
idle_after: never
advance_when_idle: true
#> advance_when_idle has no effect with idle_after: never
max_future: 0
#> max_future must be longer than 0; max_future: none turns it off
retire: [users, gone]
#> "users" cannot be retired while users at job.yaml:17 keeps state under it
sources:
  orders: {start: 2025, forward: maybe, store: {}}
#> start cannot be "2025": write earliest, latest, {group: NAME}, or a time such as 2025-04-03T14:00Z or in milliseconds since 1970
#> forward cannot be "maybe": write true or false
#> a stream keeps no state: store goes with as: table, or on a step
  clicks: {topic: [a, b, a], start: {grop: g}}
#> topic names "a" twice
#> start has no field "grop": did you mean "group"?
  users: {as: table, store: {engine: rocksdb, changelog: off, tasks: 0, retention: 1w}}
#> engine cannot be "rocksdb": choose from bbolt, memory
#> changelog cannot be "off": choose from last_write, every_change, none, source
#> tasks cannot be "0": give a number from 1 to 10000
#> retention cannot be "1w": write a length of time in ms, s, m, h or d, such as 90s or 1d12h
  places: {as: global_table, start: latest, topic: [c, d]}
#> start does not go with a global table: every node reads all of it
#> a global table reads one topic
  towns: {as: table, start: 03/04/2025}
#> start cannot be "03/04/2025": write earliest, latest, {group: NAME}, or a time such as 2025-04-03T14:00Z or in milliseconds since 1970
steps:
  - {from: orders, window: {tumbling: 1h}}
#> window needs aggregate beside it, in the same step
  - {from: orders, filter: true, store: {}}
#> store does not go with filter
  - from: orders
    name: w1
    window:
      tumbling: 60
#> tumbling cannot be "60": write a length of time in ms, s, m, h or d, such as 90s or 1d12h
      session: 5m
#> a window is of one kind, and this one is already tumbling
      every: 1m
#> every goes with hopping, not tumbling
      grace: -1s
#> grace cannot be "-1s": write a length of time in ms, s, m, h or d, such as 90s or 1d12h
      emit: last
#> emit cannot be "last": choose from updates, final
    aggregate: {window_end: {count: true}}
#> a window adds the field window_end itself: give this one another name
  - {from: orders, name: w2, window: {hopping: 1h}, aggregate: &n {n: {count: true}}}
#> window needs the field "every": how far apart hopping windows start
  - {from: orders, name: w3, window: {hopping: 1h, every: 2h, grace: 1m, retain: 1h}, aggregate: *n}
#> every cannot be longer than hopping: some records would be in no window
#> retain cannot be shorter than hopping plus grace: a window is open for that long
  - {from: orders, name: w4, window: {sliding: 0s, grace: 0.5ms, retain: 99999d}, aggregate: *n, store: {retention: 1d}}
#> sliding must be longer than 0
#> grace cannot be 0.5ms: time is counted in whole milliseconds
#> retention says the same as the window's retain: give one of them
#> retain cannot be 99999d: the limit is 20000d
  - {from: orders, name: w5, window: {}, aggregate: *n}
#> window needs one of tumbling, hopping, sliding, session and calendar, as in window: {tumbling: 1h}
  - {from: users, name: w6, window: {tumbling: 1h}, aggregate: *n}
#> window works on a stream, but users at job.yaml:17 gives a table
  - {from: users, name: g1, aggregate: *n}
#> users at job.yaml:17 gives a table, so aggregate needs group_by: EXPR beside it, the group that each row counts in
  - {from: orders, name: g2, group_by: value.a, aggregate: *n}
#> group_by works on a table, but orders at job.yaml:10 gives a stream: put the step key_by: EXPR above this one
  - {from: users, name: g3, group_by: value.a, aggregate: {top: {last: value.a}}}
#> last does not go with group_by, since a row has no time: use min_by or max_by, with the field to go by
  - {from: orders, name: g4, group_by: value.a, window: {tumbling: 1h}, aggregate: *n}
#> window works on a stream and group_by on a table: to put a stream in windows by another key, add a key_by step above
  - {from: orders, name: l1, latest: {ttl: 1h}, store: {retention: 1h}}
#> retention says the same as ttl: give one of them
  - {from: orders, dedupe: {by: value.id}, store: {retention: 1h}}
#> dedupe keeps state, so its step needs a name, which the state is stored and queried under
#> dedupe needs the field "within": how far apart in time a record and its repeat may be
  - {from: places, filter: true}
#> places at job.yaml:22 is a global table, which a step can only name in a join's with: to work on its rows, use as: table
  - {from: orders, join: {kind: full, value: value.a}}
#> join needs the field "with": the source or step to join
#> kind cannot be "full": choose from inner, left, outer
#> value: `value.a`, character 1: unknown name value: here an expression sees only left, right
  - {from: orders, join: {with: places, kind: outer, grace: 1s}, store: {}}
#> a join with a global table cannot be outer: use inner or left
#> grace does not go with a join with a global table
#> a join with a global table keeps no state: put store on the table
  - {from: orders, join: {with: users, before: 1s}}
#> before does not go with a join of a stream with a table
  - {from: clicks, join: {with: users}}
#> the join at job.yaml:84 also has no name and looks in users: give this step a name
  - {from: clicks, join: {with: users, grace: 1s}}
#> a join with grace keeps state, so its step needs a name, which the state is stored and queried under
  - {from: orders, join: {with: clicks, on: value.a, after: 1s}}
#> two streams join by their keys: put a key_by step on each side in place of on
#> a join of two streams keeps state, so its step needs a name, which the state is stored and queried under
#> join needs the field "before": how much earlier than a left record a right one may be
  - {from: users, join: {with: orders}}
#> a table can only join a table, but orders at job.yaml:10 is not one: start the step from that, and put the table in with
  - {from: users, join: {with: places}}
#> a table cannot join the global table places, whose changes would not reach it: read that with as: table
  - {from: users, name: j1, join: {with: towns, on: value.town, kind: outer, grace: 1s}}
#> a foreign-key join cannot be outer: use inner or left
#> grace does not go with a foreign-key join
  - {from: w2, name: j2, join: {with: w3, on: key}}
#> on does not go with a join of equal windows
  - {from: orders, name: l9, latest: {}, store: {changelog: source}}
#> changelog cannot be "source": choose from last_write, every_change, none
  - {from: orders, name: p1, aggregate: {p: {percentile: value.a, p: 95}}}
#> p cannot be "95": give a fraction from 0 to 1, such as 0.95 for the 95th percentile
  - {from: orders, name: p2, aggregate: {p: {max_by: value.a}}}
#> p needs the field "by": what decides which value it gives, as in {max_by: value.product, by: value.price}
  - {from: orders, name: p3, aggregate: {p: {median: value.a, by: value.b}}}
#> by goes with min_by and max_by, not median
  - {from: orders, name: t1, top: {n: 3, by: value.a}}
#> top ranks the rows of a table, but orders at job.yaml:10 gives a stream: put an aggregate or latest step above this one
  - {from: users, name: t2, top: {n: 3, by: value.a}, store: {retention: 1h}}
#> top has no retention: it follows the rows of its input, so give that one
