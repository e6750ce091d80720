-- The queries of levada.sql in Flink's SQL. Each declares only the columns that it reads, so that Flink's parser skips the rest.
-- Package flink fills in the variables.

-- q0
CREATE TABLE bids (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `time` BIGINT, extra STRING)
WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `time` BIGINT, extra STRING)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'auction', ${SINK});

INSERT INTO results SELECT * FROM bids;

-- q1
CREATE TABLE bids (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `time` BIGINT, extra STRING)
WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `time` BIGINT, extra STRING)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'auction', ${SINK});

INSERT INTO results SELECT auction, bidder, price * 908 / 1000, channel, url, `time`, extra FROM bids;

-- q2
CREATE TABLE bids (auction BIGINT, price BIGINT) WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (auction BIGINT, price BIGINT)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'auction', ${SINK});

INSERT INTO results SELECT auction, price FROM bids WHERE auction % 123 = 0;

-- q3
CREATE TABLE people (id BIGINT, name STRING, city STRING, state STRING) WITH ('topic' = '${JOB}-people', ${SOURCE});

CREATE TABLE auctions (id BIGINT, seller BIGINT, category BIGINT) WITH ('topic' = '${JOB}-auctions', ${SOURCE});

CREATE TABLE results (auction BIGINT, name STRING, city STRING, state STRING)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'auction', ${SINK});

INSERT INTO results
SELECT a.id, p.name, p.city, p.state
FROM auctions a JOIN people p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q5
CREATE TABLE bids (auction BIGINT, ${EVENT_TIME}) WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (`start` BIGINT, auction BIGINT, bids BIGINT)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'start', ${SINK});

CREATE VIEW counted AS
SELECT window_start, window_end, auction, COUNT(*) AS bids
FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
GROUP BY auction, window_start, window_end;

INSERT INTO results
SELECT UNIX_TIMESTAMP(CAST(window_start AS STRING)) * 1000, auction, bids
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY bids DESC, auction) AS place FROM counted)
WHERE place <= 1;

-- q7
CREATE TABLE bids (auction BIGINT, bidder BIGINT, price BIGINT, `time` BIGINT, ${EVENT_TIME}) WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (`start` BIGINT, auction BIGINT, bidder BIGINT, price BIGINT, `time` BIGINT)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'start', ${SINK});

INSERT INTO results
SELECT `time` - `time` % 10000, auction, bidder, price, `time`
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, `time`) AS place
  FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND))
)
WHERE place <= 1;

-- q8
CREATE TABLE people (id BIGINT, name STRING, ${EVENT_TIME}) WITH ('topic' = '${JOB}-people', ${SOURCE});

CREATE TABLE auctions (seller BIGINT, ${EVENT_TIME}) WITH ('topic' = '${JOB}-auctions', ${SOURCE});

CREATE TABLE results (id BIGINT, name STRING, auctions BIGINT)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'id', ${SINK});

CREATE VIEW joined AS
SELECT id, name, window_start, window_end FROM TABLE(TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY id, name, window_start, window_end;

CREATE VIEW sold AS
SELECT seller, COUNT(*) AS auctions, window_start, window_end FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY seller, window_start, window_end;

INSERT INTO results
SELECT p.id, p.name, a.auctions
FROM joined p JOIN sold a ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end;

-- q11
CREATE TABLE bids (bidder BIGINT, `time` BIGINT, ${EVENT_TIME}) WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (bidder BIGINT, bids BIGINT, `start` BIGINT, `end` BIGINT)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'bidder', ${SINK});

INSERT INTO results
SELECT bidder, COUNT(*), MIN(`time`), MAX(`time`)
FROM TABLE(SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;

-- q13
CREATE TABLE bids (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `time` BIGINT, extra STRING)
WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `time` BIGINT, extra STRING, label STRING)
WITH ('connector' = 'kafka', 'key.format' = 'raw', 'key.fields' = 'auction', ${SINK});

CREATE TEMPORARY FUNCTION label_of AS 'SideTable';

INSERT INTO results SELECT *, label_of(auction % 10000) FROM bids;

-- q17
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '1s';
SET 'table.exec.mini-batch.size' = '50000';
SET 'table.optimizer.agg-phase-strategy' = 'TWO_PHASE';

CREATE TABLE bids (auction BIGINT, price BIGINT, `time` BIGINT) WITH ('topic' = '${JOB}-bids', ${SOURCE});

CREATE TABLE results (
  auction BIGINT, `day` BIGINT, bids BIGINT, low BIGINT, middle BIGINT, high BIGINT, `min` BIGINT, `max` BIGINT, `sum` BIGINT, average BIGINT,
  PRIMARY KEY (auction, `day`) NOT ENFORCED
) WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', ${SINK});

INSERT INTO results
SELECT auction, `day`,
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  MIN(price), MAX(price), SUM(price), SUM(price) / COUNT(*)
FROM (SELECT *, `time` - `time` % 86400000 AS `day` FROM bids)
GROUP BY auction, `day`;
