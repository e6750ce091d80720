app: shop
sources:
  a: {envelope: debezum}
#> envelope cannot be "debezum": did you mean "debezium"?
  b: {envelope: debezium, format: string}
#> change events are not plain text: with envelope, format is json, avro, protobuf or json_schema
  in: {}
steps:
  - {from: a, to: copy-a}
  - {from: b, to: copy-b}
  - {from: in, name: w1, aggregate: &count {n: {count: true}}, window: {calendar: months}}
#> calendar cannot be "months": did you mean "month"?
  - {from: in, name: w2, aggregate: *count, window: {calendar: day, zone: Local}}
#> unknown time zone "Local", which each node might take for another: give a name such as Europe/Lisbon, or an offset such as +02:00
  - {from: in, name: w3, aggregate: *count, window: {tumbling: 1d, zone: Asia/Tokyo}}
#> zone goes with calendar, as in window: {calendar: day, zone: Europe/Lisbon}: tumbling windows count from 1970 in UTC
  - {from: in, name: w4, aggregate: *count, window: {calendar: month, retain: 7d}}
#> retain cannot be shorter than 28d plus grace: it counts from a window's start
  - {from: in, name: w5, aggregate: *count, window: {calendar: week, every: 1d}}
#> every goes with hopping, not calendar
