CREATE SOURCE orders (
  id bigint, customer bigint, amount numeric(10, 2), at timestamptz,
  WATERMARK FOR at AS at - INTERVAL '5 seconds'
);

CREATE TABLE customers (id bigint PRIMARY KEY, name text, city text);

CREATE MATERIALIZED VIEW by_city AS
SELECT c.city, count(*) AS orders, sum(o.amount) AS total
FROM orders o JOIN customers c ON o.customer = c.id
GROUP BY c.city;

CREATE SINK hourly AS
SELECT window_start, sum(amount) AS total
FROM TUMBLE(orders, at, INTERVAL '1 hour')
GROUP BY window_start
EMIT ON WINDOW CLOSE;
