SET app = 'frozen';
SET idle_after = 'never';

CREATE SOURCE orders (id bigint, customer bigint, amount numeric(10, 2), WATERMARK FOR at AS at - INTERVAL '1 minute')
INCLUDE TIMESTAMP AS at;

CREATE SOURCE payments (id bigint, fee bigint, WATERMARK FOR at AS at - INTERVAL '1 minute')
INCLUDE TIMESTAMP AS at;

CREATE TABLE customers (id bigint PRIMARY KEY, city text, age bigint);

CREATE MATERIALIZED VIEW by_city AS
SELECT c.city, count(*) AS orders, sum(o.amount) AS total, max(o.amount) AS most, median(o.amount) AS median,
  count(DISTINCT o.customer) AS buyers, sum(DISTINCT o.amount) AS prices, array_agg(o.id ORDER BY o.id) AS ids
FROM orders o LEFT JOIN customers c ON o.customer = c.id
GROUP BY c.city;

CREATE SINK "rows-cities" FROM by_city;

CREATE SINK "rows-ages" AS
SELECT city, min(age) AS youngest, round(avg(age), 1) AS mean, var_pop(age)::int AS spread, bool_and(age > 25) AS older,
  string_agg(id::text, '+' ORDER BY age) AS ids, approx_count_distinct(age) AS ages
FROM customers GROUP BY city;

CREATE SINK "rows-oldest" AS SELECT id, age FROM customers ORDER BY age DESC LIMIT 2;

CREATE SINK "rows-ranks" AS
SELECT id, rank() OVER w AS rank, lag(id) OVER w AS previous, sum(age) OVER w AS running
FROM customers WINDOW w AS (PARTITION BY city ORDER BY age);

CREATE SINK "rows-count" AS SELECT count(*) AS customers FROM customers;

CREATE MATERIALIZED VIEW places AS SELECT city FROM customers UNION ALL VALUES ('Braga');

CREATE SINK "rows-places" FROM places;

CREATE SINK "events-paid" AS
SELECT o.id, p.fee FROM orders o LEFT JOIN payments p ON o.id = p.id AND p.at BETWEEN o.at AND o.at + INTERVAL '10 minutes';

CREATE SINK "events-pairs" AS
SELECT o.id, p.fee FROM orders o JOIN payments p ON o.id = p.id WHERE passes(o.id + p.fee);

CREATE SINK "rows-windows" AS
SELECT window_start AS starts, sum(amount) AS total, count(DISTINCT customer) AS buyers
FROM TUMBLE(orders, at, INTERVAL '10 minutes') GROUP BY window_start
EMIT ON WINDOW CLOSE;
