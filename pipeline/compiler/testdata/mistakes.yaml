app: my job
#> "my job" cannot be a name: use 1 to 120 letters, digits, '.', '_' and '-', starting with a letter or digit
on_error: skipp
#> on_error cannot be "skipp": did you mean "skip"?
colour: red
#> the file has no field "colour": choose from app, sources, steps, on_error, idle_after, advance_when_idle, max_future, retire
sources:
  orders: {topci: "a/b", format: xml}
#> orders has no field "topci": did you mean "topic"?
#> "a/b" cannot be a topic's name: use 1 to 249 letters, digits, '.', '_' and '-'
#> format cannot be "xml": choose from json, string, avro, protobuf, json_schema
  people: {as: table, time_zone: Lisbon}
#> time_zone has no effect without time, the expression for the event time
#> unknown time zone "Lisbon": give a name such as Europe/Lisbon, or an offset such as +02:00
  clicks: {time: value.at, time_format: dd/MM, key_format: long}
#> unknown time format "dd/MM": give day_first, month_first, unix, unix_ms, unix_us, unix_ns, or a pattern such as "%d/%m/%Y %H:%M"
  again: {topic: clicks}
#> the source clicks already reads the topic "clicks": several steps can start from: clicks
  orders: {}
#> orders is already given on line 8
  odd: {as: tabel, topic: "${PIPELINE_TEST_UNSET}"}
#> the environment variable PIPELINE_TEST_UNSET is not set: set it, or write ${PIPELINE_TEST_UNSET:default}
#> as cannot be "tabel": did you mean "table"?
  tight: {key:value.id}
#> tight has no field "key:value.id": put a space after the colon
  short: some-topic
#> short must have fields, as in {field: value}
steps:
  - filter: value.a >
#> the first step needs from: NAME, as there are several sources
#> filter: `value.a >`, character 9: unexpected token EOF
  - from: order
#> no source or step is called "order": did you mean "orders"?
    flter: distance > 100
#> a step has no field "flter": did you mean "filter"?
#> filter: `distance > 100`, character 1: unknown name distance: write value.distance for a field, or '"distance"' for fixed text
  - from: totals
#> the step "totals" must come before the steps that read it
    map: {a: value.a}
#> map takes an expression: put it in 'single quotes', as in map: '{a: value.a}', so that YAML leaves it whole
  - from: orders
    filter: ! value.paid
#> YAML takes the ! that starts filter for a tag: put the value in 'single quotes'
  - filter: any(value.items, # > 1)
#> filter: `any(value.items,`, character 16: unexpected token EOF (YAML took "# > 1)" for a comment; 'single quotes' prevent that)
  - key_by: now()
#> key_by: `now()`, character 1: unknown name now: a replay must give the same answer, so there is no clock; use time
    to: out
#> a step does one thing, and this one already has key_by: start a new step with "- to:"
  - to: {topic: out, format: string}
#> an earlier step writes the topic "out" in another format
  - to: {format: json}
#> to needs the field "topic": the topic to write
  - to: ${1}
#> ${1} is neither ${NAME} nor ${NAME:default}: write $${ for a plain ${
  - name: idle
#> the step does nothing: give it one of absent, aggregate, dedupe, filter, flat_map, join, key_by, lag, latest, map, merge, sequence, to, top
  - aggregate:
#> aggregate keeps state, so its step needs a name, which the state is stored and queried under
      a: {summ: value.x}
#> a has no field "summ": did you mean "sum"?
      b: {min: value.x, max: value.x}
#> the field b needs exactly one of count, sum, avg, min, max, first, last, count_distinct, approx_distinct, median, percentile, stddev, min_by, max_by, collect
      c: count
#> the field c needs a function and an expression, as in c: {sum: value.amount}
      d: {count: }
#> count is empty
  - name: totals
    from: orders
    aggregate: {}
#> aggregate needs a field to compute, as in aggregate: {total: {sum: value.amount}}
  - filter: time > 0
#> filter: `time > 0`, character 1: unknown name time: here an expression sees only key, value
  - key_by: value.a
#> key_by works on a stream, but filter at job.yaml:72 gives a table: write the table to a topic, and read that as a source
  - name: people
#> the name "people" is already used at job.yaml:12
    from: clicks
    latest: {size: 1}
#> latest has no field "size": choose from ttl
  - {from: orders, merge: [people]}
#> merge works on streams, but people at job.yaml:12 gives a table
  - {from: orders, merge: [clicks, clicks]}
#> merge names this stream twice
#> merge needs keys of one kind, but only some of these have text keys: give the others the step key_by: key
  - to: copy
  - {from: orders, to: copy}
  - merge: [again]
#> it is unclear whether merge should take in what the step above wrote: add from: NAME
  - merge: orders
#> merge needs the names of sources or steps, as in merge: [a, b]
  - just words
#> a step must have fields, as in {field: value}
