-- Nexmark's queries, on the events of generate.go. Each reads the sources above the first of them.
-- Where the benchmark leaves a tie open, a further column settles it, so that there is one right answer.

CREATE SOURCE people (
  id bigint, name text, email text, creditCard text, city text, state text, time timestamptz, extra text,
  WATERMARK FOR time AS time
) WITH (topic = '${JOB:nexmark}-people');

CREATE SOURCE auctions (
  id bigint, item text, description text, initialBid bigint, reserve bigint, time timestamptz, expires timestamptz,
  seller bigint, category bigint, extra text,
  WATERMARK FOR time AS time
) WITH (topic = '${JOB:nexmark}-auctions');

CREATE SOURCE bids (
  auction bigint, bidder bigint, price bigint, channel text, url text, time timestamptz, extra text,
  WATERMARK FOR time AS time
) WITH (topic = '${JOB:nexmark}-bids');

CREATE TABLE side (label text, PRIMARY KEY (id)) INCLUDE KEY AS id WITH (topic = '${JOB:nexmark}-side') KEY ENCODE LONG;

-- q0: every bid
SELECT auction, bidder, price, time, extra FROM bids;

-- q1: every bid, in euros
SELECT auction, bidder, 0.908 * price AS price, time, extra FROM bids;

-- q2: the prices bid for some auctions
SELECT auction, price FROM bids WHERE auction % 123 = 0;

-- q3: who sells in one category, in three states
SELECT p.name, p.city, p.state, a.id
FROM auctions a JOIN people p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4: the average winning price in each category
SELECT category, avg(winning) AS average
FROM (
  SELECT a.category, max(b.price) AS winning
  FROM auctions a JOIN bids b ON a.id = b.auction AND b.time BETWEEN a.time AND a.expires
  GROUP BY a.id, a.category
) closed
GROUP BY category;

-- q5: the auctions with most bids in 10 seconds, every 2 seconds
WITH counted AS (
  SELECT auction, window_start, count(*) AS bids
  FROM HOP(bids, time, INTERVAL '2 seconds', INTERVAL '10 seconds') b
  GROUP BY auction, window_start
)
SELECT c.auction, c.window_start, c.bids
FROM counted c
JOIN (SELECT window_start, max(bids) AS most FROM counted GROUP BY window_start) m ON c.window_start = m.window_start AND c.bids >= m.most;

-- q6: the average price of each seller's last ten auctions
SELECT seller, id, avg(price) OVER (PARTITION BY seller ORDER BY time, id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS average
FROM (
  SELECT a.id, a.seller, b.price, b.time, row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.time) AS place
  FROM auctions a JOIN bids b ON a.id = b.auction AND b.time BETWEEN a.time AND a.expires
) ranked
WHERE place = 1;

-- q7: the highest bids of each 10 seconds
SELECT b.auction, b.price, b.bidder, b.time, b.extra
FROM bids b
JOIN (SELECT max(price) AS highest, window_end FROM TUMBLE(bids, time, INTERVAL '10 seconds') w GROUP BY window_end) h
  ON b.price = h.highest AND b.time BETWEEN h.window_end - INTERVAL '10 seconds' AND h.window_end;

-- q8: people who sell in the same 10 seconds in which they join
SELECT p.id, p.name, p.window_start
FROM (SELECT id, name, window_start FROM TUMBLE(people, time, INTERVAL '10 seconds') w GROUP BY id, name, window_start) p
JOIN (SELECT seller, window_start FROM TUMBLE(auctions, time, INTERVAL '10 seconds') w GROUP BY seller, window_start) a
  ON p.id = a.seller AND p.window_start = a.window_start;

-- q9: each auction with its winning bid
SELECT id, item, description, initialBid, reserve, opened, expires, seller, category, bidder, price, time
FROM (
  SELECT a.id, a.item, a.description, a.initialBid, a.reserve, a.time AS opened, a.expires, a.seller, a.category, b.bidder, b.price, b.time,
    row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.time) AS place
  FROM auctions a JOIN bids b ON a.id = b.auction AND b.time BETWEEN a.time AND a.expires
) ranked
WHERE place = 1;

-- q10: every bid, with the day and the minute to file it under
SELECT auction, bidder, price, time, extra, to_char(time, 'YYYY-MM-DD') AS day, to_char(time, 'HH24:MI') AS minute FROM bids;

-- q11: a bidder's bids in each session, with a gap of 10 seconds
SELECT bidder, count(*) AS bids, window_start, window_end
FROM SESSION(bids, time, INTERVAL '10 seconds') b
GROUP BY bidder, window_start, window_end;

-- q12: a bidder's bids in each 10 seconds of processing time
WITH stamped AS (SELECT *, proctime() AS processed FROM bids)
SELECT bidder, count(*) AS bids, window_start, window_end
FROM TUMBLE(stamped, processed, INTERVAL '10 seconds') b
GROUP BY bidder, window_start, window_end;

-- q13: every bid, with a row of a side table
SELECT b.auction, b.bidder, b.price, b.time, s.label
FROM bids b JOIN side FOR SYSTEM_TIME AS OF b.time AS s ON b.auction % 10000 = s.id;

-- q14: some bids, with a calculation that calls a function of the user's own
SELECT auction, bidder, 0.908 * price AS price,
  CASE
    WHEN extract(hour FROM time) BETWEEN 8 AND 18 THEN 'day'
    WHEN extract(hour FROM time) <= 6 OR extract(hour FROM time) >= 20 THEN 'night'
    ELSE 'other'
  END AS part_of_day,
  time, extra, count_char(extra, 'c') AS cs
FROM bids
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15: each day's bids, bidders and auctions, by price
SELECT to_char(time, 'YYYY-MM-DD') AS day,
  count(*) AS bids,
  count(*) FILTER (WHERE price < 10000) AS low_bids,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  count(*) FILTER (WHERE price >= 1000000) AS high_bids,
  count(DISTINCT bidder) AS bidders,
  count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
  count(DISTINCT auction) AS auctions,
  count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
  count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
FROM bids
GROUP BY 1;

-- q16: the same for each channel
SELECT channel, to_char(time, 'YYYY-MM-DD') AS day, max(to_char(time, 'HH24:MI')) AS minute,
  count(*) AS bids,
  count(*) FILTER (WHERE price < 10000) AS low_bids,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  count(*) FILTER (WHERE price >= 1000000) AS high_bids,
  count(DISTINCT bidder) AS bidders,
  count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
  count(DISTINCT auction) AS auctions,
  count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
  count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
FROM bids
GROUP BY 1, 2;

-- q17: each auction's bids of the day
SELECT auction, to_char(time, 'YYYY-MM-DD') AS day,
  count(*) AS bids,
  count(*) FILTER (WHERE price < 10000) AS low,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle,
  count(*) FILTER (WHERE price >= 1000000) AS high,
  min(price), max(price), avg(price), sum(price)
FROM bids
GROUP BY 1, 2;

-- q18: each bidder's last bid for each auction
SELECT auction, bidder, price, channel, url, time, extra
FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY time DESC) AS place FROM bids) ranked
WHERE place = 1;

-- q19: the ten highest bids for each auction
SELECT *
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, time) AS place FROM bids) ranked
WHERE place <= 10;

-- q20: the bids in one category, with their auctions
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.time, b.extra,
  a.item, a.description, a.initialBid, a.reserve, a.time AS opened, a.expires, a.seller, a.category, a.extra AS about
FROM bids b JOIN auctions a ON b.auction = a.id
WHERE a.category = 10;

-- q21: every bid, with a number from its channel or else from its URL
SELECT auction, bidder, price, channel,
  CASE lower(channel)
    WHEN 'search' THEN '0'
    WHEN 'social' THEN '1'
    WHEN 'newsletter' THEN '2'
    ELSE (regexp_match(url, '[?&]item=([^&]*)'))[1]
  END AS channel_id
FROM bids
WHERE url ~ '[?&]item=' OR lower(channel) IN ('search', 'social', 'newsletter');

-- q22: every bid, with the parts of its URL
SELECT auction, bidder, price, channel, split_part(url, '/', 3) AS host, split_part(url, '/', 4) AS page, split_part(url, '/', 5) AS rest FROM bids;
