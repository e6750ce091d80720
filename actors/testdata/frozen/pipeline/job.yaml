app: frozen
idle_after: never
sources:
  sales: {}
  stock: {as: table, store: {retention: 1h}}
steps:
  - from: sales
    name: totals
    aggregate:
      count: {count: true}
      sum: {sum: value.n}
      avg: {avg: value.n}
      stddev: {stddev: value.n}
      min: {min: value.n}
      max: {max: value.n}
      min_by: {min_by: value.item, by: value.n}
      max_by: {max_by: value.item, by: value.n}
      first: {first: value.id}
      last: {last: value.id}
      distinct: {count_distinct: value.item}
      approx: {approx_distinct: value.item}
      median: {median: value.n}
      quartile: {percentile: value.n, p: 0.25}
      collect: {collect: value.id}
  - to: rows-totals

  - from: sales
    name: recent
    aggregate: {median: {median: value.n}}
    store: {retention: 1h}
  - to: rows-recent

  - from: sales
    name: tumbling
    window: {tumbling: 10m, emit: final}
    aggregate: {sum: {sum: value.n}, median: {median: value.n}}
  - to: rows-tumbling
  - name: best-shop
    top: {n: 1, by: value.sum}
  - to: rows-best-shop
  - from: tumbling
    name: of-windows
    aggregate: {windows: {count: true}, max: {max: value.sum}}
  - to: rows-of-windows

  - from: tumbling
    name: of-hours
    window: {tumbling: 1h}
    aggregate: {windows: {count: true}, max: {max: value.sum}}
  - to: rows-of-hours
  - name: best-hour
    top: {n: 1, by: value.max}
  - to: rows-best-hour
  - from: best-shop
    key_by: '"best"'
  - to: rows-best-rekeyed

  - from: sales
    filter: key == "a"
  - name: sliding
    window: {sliding: 5m, emit: final}
    aggregate: {ids: {collect: value.id}}
  - to: rows-sliding

  - from: sales
    join: {with: stock, on: value.item, value: '[left.id, right.n]'}
  - to: events-in-stock

  - from: sales
    name: sessions
    window: {session: 8m, emit: final}
    aggregate: {sum: {sum: value.n}}
  - to: rows-sessions

  - from: sales
    name: trailing
    over: {rows: 3}
    aggregate: {sum: {sum: value.n}}
  - map: '[value.id, value.sum]'
  - to: events-over

  - from: sales
    name: previous
    lag: {previous: value.id}
  - map: '[value.id, value.previous]'
  - to: events-lag

  - from: sales
    name: silent
    absent: {for: 15m}
  - map: '[value.status, value.last.id, value.withdrawn]'
  - to: events-absent

  - from: sales
    name: x-then-y
    sequence:
      within: 30m
      steps:
        - x: value.item == "x"
        - y: value.item == "y"
  - map: '[value.x.id, value.y.id, value.withdrawn]'
  - to: events-sequence

  - from: sales
    name: once
    dedupe: {by: value.id, within: 1h}
  - filter: passes(value.id)
  - map: value.id
  - to: events-dedupe

  - from: stock
    to: rows-stock
  - name: kinds
    group_by: value.kind
    aggregate: {sum: {sum: value.n}, max: {max: value.n}, collect: {collect: value.n}}
  - to: rows-kinds
  - from: stock
    name: most
    top: {n: 2, by: value.n}
  - to: rows-most
