SET app = 'frozen';
SET idle_after = 'never';

CREATE TABLE shares (id bigint PRIMARY KEY, k text, n bigint);
CREATE SINK "rows-shares" AS SELECT k, sum(60 / n) AS parts, 60 / sum(n) AS whole FROM shares GROUP BY k;

CREATE TABLE owners (id bigint PRIMARY KEY, k text);
CREATE SINK "rows-owners" AS SELECT k, id FROM owners WITH (primary_key = 'k');

CREATE TABLE sales (id bigint PRIMARY KEY, k text, n bigint);
CREATE SINK "rows-sales" AS SELECT k, sum(n) FROM sales GROUP BY k;

CREATE TABLE scores (id bigint PRIMARY KEY, n bigint);
CREATE SINK "rows-scores" AS SELECT id, sum(n) OVER (ORDER BY id) FROM scores;

CREATE TABLE shops (id bigint PRIMARY KEY, name text);
CREATE TABLE orders (id bigint PRIMARY KEY, shop bigint);
CREATE SINK "rows-sold" AS SELECT o.id, s.name FROM orders o JOIN shops s ON o.shop = s.id;

CREATE TABLE pets (id bigint PRIMARY KEY, home bigint, legs bigint);
CREATE TABLE homes (id bigint PRIMARY KEY, name text);
CREATE SINK "rows-pets" AS SELECT p.id, h.name FROM (SELECT * FROM pets WHERE 8 / legs > 0) p LEFT JOIN homes h ON p.home = h.id;

CREATE SOURCE bids (k text, WATERMARK FOR at AS at - INTERVAL '1 minute') INCLUDE TIMESTAMP AS at;
CREATE VIEW counted AS SELECT k, window_end AS ends, count(*) AS n FROM TUMBLE(bids, at, INTERVAL '10 minutes') GROUP BY k, window_end;
CREATE SINK "rows-most" AS
SELECT c.* FROM counted c JOIN (SELECT ends, max(n) AS n FROM counted GROUP BY ends) m ON c.ends = m.ends AND c.n >= m.n;
CREATE SINK "rows-ranks" AS SELECT ends, k, rank() OVER (PARTITION BY ends ORDER BY n DESC) FROM counted;
