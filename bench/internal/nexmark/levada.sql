-- The measured queries in Levada's SQL. A job is the sources that a query reads, and then the query.
-- Event time is the record's timestamp, as in the jobs in Go and in Java.

-- people
CREATE SOURCE people (
  id bigint, name text, email text, "creditCard" text, city text, state text, time bigint, extra text,
  WATERMARK FOR at AS at
) INCLUDE TIMESTAMP AS at WITH (topic = '${JOB}-people');

-- auctions
CREATE SOURCE auctions (
  id bigint, item text, description text, "initialBid" bigint, reserve bigint, time bigint, expires bigint,
  seller bigint, category bigint, extra text,
  WATERMARK FOR at AS at
) INCLUDE TIMESTAMP AS at WITH (topic = '${JOB}-auctions');

-- bids
CREATE SOURCE bids (
  auction bigint, bidder bigint, price bigint, channel text, url text, time bigint, extra text,
  WATERMARK FOR at AS at
) INCLUDE TIMESTAMP AS at WITH (topic = '${JOB}-bids');

-- side
CREATE TABLE side (label text, PRIMARY KEY (id)) INCLUDE KEY AS id WITH (topic = '${JOB}-side', global = true) KEY ENCODE LONG;

-- q0
CREATE SINK out AS
SELECT auction, bidder, price, channel, url, time, extra FROM bids
WITH (topic = '${JOB}-out', primary_key = 'auction') KEY ENCODE LONG;

-- q1
CREATE SINK out AS
SELECT auction, bidder, price * 908 / 1000 AS price, channel, url, time, extra FROM bids
WITH (topic = '${JOB}-out', primary_key = 'auction') KEY ENCODE LONG;

-- q2
CREATE SINK out AS
SELECT auction, price FROM bids WHERE auction % 123 = 0
WITH (topic = '${JOB}-out', primary_key = 'auction') KEY ENCODE LONG;

-- q3
CREATE SINK out AS
SELECT a.id AS auction, p.name, p.city, p.state
FROM auctions a JOIN people p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
WITH (topic = '${JOB}-out', primary_key = 'auction') KEY ENCODE LONG;

-- q5
CREATE VIEW counted AS
SELECT window_start, auction, count(*) AS bids
FROM HOP(bids, at, INTERVAL '2 seconds', INTERVAL '10 seconds')
GROUP BY auction, window_start
EMIT ON WINDOW CLOSE;

CREATE SINK out AS
SELECT (extract(epoch FROM window_start) * 1000)::bigint AS start, auction, bids
FROM (SELECT *, row_number() OVER (PARTITION BY window_start ORDER BY bids DESC, auction) AS place FROM counted) ranked
WHERE place = 1
WITH (topic = '${JOB}-out', primary_key = 'start') KEY ENCODE LONG;

-- q7
CREATE SINK out AS
SELECT start, auction, bidder, price, time
FROM (
  SELECT *, row_number() OVER (PARTITION BY start ORDER BY price DESC, time) AS place
  FROM (SELECT time - time % 10000 AS start, auction, bidder, price, time FROM bids WHERE auction > 0) offers
) ranked
WHERE place = 1
WITH (topic = '${JOB}-out', primary_key = 'start') KEY ENCODE LONG;

-- q8
CREATE VIEW joined AS
SELECT id, name, window_start FROM TUMBLE(people, at, INTERVAL '10 seconds')
GROUP BY id, name, window_start
EMIT ON WINDOW CLOSE;

CREATE VIEW sold AS
SELECT seller, count(*) AS auctions, window_start FROM TUMBLE(auctions, at, INTERVAL '10 seconds')
GROUP BY seller, window_start
EMIT ON WINDOW CLOSE;

CREATE SINK out AS
SELECT p.id, p.name, a.auctions FROM joined p JOIN sold a ON p.id = a.seller AND p.window_start = a.window_start
WITH (topic = '${JOB}-out', primary_key = 'id') KEY ENCODE LONG;

-- q11
CREATE SINK out AS
SELECT bidder, count(*) AS bids, min(time) AS start, max(time) AS "end"
FROM SESSION(bids, at, INTERVAL '10 seconds')
GROUP BY bidder, window_start, window_end
EMIT ON WINDOW CLOSE
WITH (topic = '${JOB}-out', primary_key = 'bidder') KEY ENCODE LONG;

-- q13
CREATE SINK out AS
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.time, b.extra, s.label
FROM bids b JOIN side FOR SYSTEM_TIME AS OF PROCTIME() AS s ON b.auction % 10000 = s.id
WITH (topic = '${JOB}-out', primary_key = 'auction') KEY ENCODE LONG;

-- q17
CREATE SINK out AS
SELECT auction, time - time % 86400000 AS day,
  count(*) AS bids,
  count(*) FILTER (WHERE price < 10000) AS low,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle,
  count(*) FILTER (WHERE price >= 1000000) AS high,
  min(price), max(price), sum(price), div(sum(price), count(*)) AS average
FROM bids
GROUP BY 1, 2
WITH (topic = '${JOB}-out', primary_key = 'auction, day');
