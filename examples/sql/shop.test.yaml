cases:
  - name: orders add up by city and by hour
    input: {orders: orders.csv, customers: customers.csv}
    views:
      by_city:
        - {city: Braga, orders: 2, total: 12.50}
        - {city: Faro, orders: 3, total: 62.00}
    expect:
      hourly:
        - value: {window_start: "2026-03-02T09:00:00+00:00", total: 25.00}
        - value: {window_start: "2026-03-02T10:00:00+00:00", total: 42.00}
        - value: {window_start: "2026-03-02T11:00:00+00:00", total: 7.50}

  - name: a customer who moves takes her orders along, and one who leaves takes them away
    input:
      orders: orders.csv
      customers:
        - {value: {id: 7, city: Faro}}
        - {value: {id: 8, city: Braga}}
        - {value: {id: 7, city: Porto}}
        - {key: 8, value: null}
    views:
      by_city:
        - {city: Porto, orders: 2, total: 20.00}
