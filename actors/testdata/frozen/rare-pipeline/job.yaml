app: frozen
idle_after: never
sources:
  rates: {as: table, store: {history: 1h, retention: 30m}}
  changes: {}
  visits: {}
  tags: {}
  members: {as: table}
  clicks: {}
  lefts: {}
  rights: {}
  hits: {}
  orders: {as: table}
  shops: {as: table}
  readings: {}
  calls: {}
  laps: {}
  scores: {}
steps:
  - {from: rates, to: rows-rates}

  - {from: changes, name: current, latest: {}}
  - to: rows-current

  - {from: visits, name: visited, aggregate: {n: {count: true}}, store: {retention: 10m}}
  - to: rows-visited

  - {from: tags, name: tagged, aggregate: {n: {count_distinct: value.n}}, store: {retention: 5m}}
  - to: rows-tagged

  - {from: members, name: teams, group_by: value.team, aggregate: {n: {count: true}}, store: {retention: 5m}}
  - to: rows-teams

  - {from: clicks, name: minutes, window: {tumbling: 1m, emit: final}, aggregate: {n: {count: true}}}
  - map: '{n: value.n}'
  - key_by: key
  - {name: lately, latest: {ttl: 2m}}
  - to: rows-lately

  - {from: lefts, name: pairs, join: {with: rights, before: 5m, after: 5m, value: right}}
  - {name: paired, aggregate: {n: {count: true}, total: {sum: value.n}}}
  - to: rows-paired

  - {from: hits, name: hops, window: {hopping: 40m, every: 1m}, aggregate: {n: {count: true}}}
  - {name: hopped, group_by: key, aggregate: {windows: {count: true}, n: {sum: value.n}}}
  - to: rows-hopped

  - {from: shops, name: padded, map: '{name: value.name, pad: repeat("x", 17000)}'}
  - {from: orders, name: sold, join: {with: padded, on: value.shop, value: '{shop: right.name}'}}
  - to: rows-sold

  - {from: readings, name: slides, window: {sliding: 2m, grace: 0s, emit: final}, aggregate: {n: {sum: value.n}}}
  - to: events-slides

  - {from: calls, name: sessions, window: {session: 5m, grace: 20m, emit: final}, aggregate: {n: {count: true}}}
  - to: events-sessions

  - {from: laps, name: runs, window: {session: 5m, retain: 30m, emit: final}, aggregate: {n: {sum: value.n}}}
  - {name: best, top: {n: 1, by: value.n}}
  - to: rows-best

  - {from: scores, name: rounds, window: {tumbling: 1m, emit: final}, aggregate: {n: {sum: value.n}}}
  - filter: value.n < 10
  - key_by: '"low"'
  - to: events-low

  - {from: rounds, name: running, over: {rows: all}, aggregate: {mid: {median: value.n}}}
  - map: '[value.mid, value.withdrawn ?? false]'
  - to: events-running

  - {from: laps, name: strides, over: {within: 5m, retain: 10m}, aggregate: {laps: {count: true}}}
  - filter: value.laps > 1
  - to: events-strides
