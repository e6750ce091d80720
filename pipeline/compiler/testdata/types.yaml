app: typed
sources:
  orders:
    key: value.custmer
#> key: value has no field "custmer": did you mean "customer"?
    time: value.paid
#> time: value.paid is true or false, but an event time must be a number or text
    fields: {amount: decimal, customer: string, paid: bool, items: [{sku: text, price: number}], address: {city: text}, discount: int, extra: any}
  users:
    as: table
    key_format: long
    fields: {name: text, age: int}
  wrong:
    fields: {a: numbr, b: [text, text]}
#> a: no type is called "numbr": did you mean "number"?
#> b needs one type in its brackets, that of the elements, as in [text]
  lines: {format: string}
steps:
  - from: orders
    filter: value.paid && value.amount
#> filter: value.amount is a number, but a condition must give true or false: compare it with something
  - filter: key == 7 && value.extra.deep > 1 && value.tip != nil
  - filter: value.tip > (value.discont ?? 0)
#> filter: value has no field "discont": did you mean "discount"? If not, write get(value, "discont")
  - flat_map: value.address
#> flat_map: value.address is an object, but flat_map needs an array
  - from: orders
    flat_map: value.items
  - key_by: '{sku: value.sku}'
  - name: sales
    window: {tumbling: 1h}
    aggregate:
      total: {sum: value.prize}
#> sum: value has no field "prize": did you mean "price"?
      middle: {median: value.sku}
#> median: value.sku is text, but median needs a number: float(value.sku) reads a number from text
      skus: {collect: value.sku, where: value.price}
#> where: value.price is a number, but a condition must give true or false: compare it with something
      newest: {last: value}
  - name: best
    top: {n: 3, by: value.newest}
#> by: value.newest is an object, but by needs a number, text or an array of those
  - map: '[upper(value.rank), value.skus[0] - value.window_end, value.newest.skew, key.skus]'
#> map: upper needs text, but value.rank is a number: string(value.rank) makes text of it
#> map: - needs a number, but value.skus[0] is text: float(value.skus[0]) reads a number from text
#> map: value.newest has no field "skew": did you mean "sku"?
#> map: key has no field "skus": did you mean "sku"?
  - from: orders
    join: {with: users, value: '{city: left.address.city, age: right.age, who: right.nam}'}
#> value: right has no field "nam": did you mean "name"?
  - filter: value.city > value.age
#> filter: value.city is text and value.age is a number, but > needs two numbers or two texts: float() and string() turn one into the other
  - from: users
    filter: key > 5 && (value.aged ?? 0) > 1
  - from: lines
    map: value.text
#> map: value is text, which has no field text
  - from: lines
    merge: [orders]
  - map: '[value.amount + 1, value + "!", value.amont]'
#> map: value has no field "amont": did you mean "amount"?
  - from: orders
    filter: type(value.amount) == "string"
  - map: upper(value.amount)
