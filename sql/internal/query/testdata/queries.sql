-- Each line is a query on a, b and c, which is compared with PostgreSQL's answer.

-- FROM
SELECT * FROM a
SELECT 1, 'x', NULL, 2.50 AS n
SELECT FROM a WHERE k = 1
SELECT x.p, q FROM a AS x (p, q) WHERE q > 1
SELECT * FROM (VALUES (1, 'a'), (2.5, NULL), (1, 'a')) v (n, s)
VALUES (2), (1), (3) ORDER BY 1 DESC LIMIT 2
SELECT id, w FROM a, LATERAL (VALUES (k), (v + 1)) l (w)
SELECT id, e, i FROM a, unnest(list) WITH ORDINALITY u (e, i) WHERE e IS DISTINCT FROM k
SELECT id, e FROM a LEFT JOIN unnest(list) e ON e > 1
SELECT id, value, value IS NULL AS missing FROM a CROSS JOIN jsonb_array_elements(doc)
SELECT id, t FROM a, jsonb_array_elements_text(doc) t
SELECT unnest(list) AS e, count(*) FROM a GROUP BY 1
SELECT * FROM unnest(ARRAY[1, 2, 2])
WITH x AS (SELECT k, sum(v) AS total FROM a GROUP BY k) SELECT * FROM x WHERE total = (SELECT max(total) FROM x)
WITH x (p) AS (SELECT k FROM a), y AS (SELECT p + 1 AS p FROM x) SELECT count(*), sum(p) FROM x JOIN y USING (p)
SELECT id, (WITH x AS (SELECT v FROM b WHERE b.k = a.k) SELECT count(*) FROM x, x y WHERE x.v < y.v) FROM a

-- Joins
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND a.v < b.v
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND a.v > 2 AND b.v > 1
SELECT a.id, b.id FROM a RIGHT JOIN b ON a.k = b.k WHERE a.id IS NULL OR b.v = 2
SELECT k, a.id, b.id FROM a FULL JOIN b USING (k)
SELECT k, a.id, b.id FROM a FULL JOIN b USING (k) WHERE b.v > 1
SELECT * FROM (SELECT k, v FROM a) x NATURAL LEFT JOIN (SELECT k, v, id FROM b) y
SELECT j.k, count(*) FROM (a JOIN b USING (k)) j GROUP BY k
SELECT u.k, a.id FROM a JOIN b USING (k) AS u
SELECT a.id, b.id, c.id FROM a, b, c WHERE a.k = c.k AND b.v = c.v
SELECT a.id, b.id FROM a, b WHERE a.k = b.k AND a.v = 1 OR a.k = b.k AND b.v = 2
SELECT a.id, b.id FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k AND a.n = b.v
SELECT x.id, y.id FROM a x JOIN a y ON x.k = y.v
SELECT a.id, one FROM a LEFT JOIN (SELECT k, 1 AS one FROM b) x ON x.k = a.k
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND b.v = (SELECT max(v) FROM c WHERE c.k = a.k AND c.id > b.id)
SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND b.v IN (SELECT v FROM c WHERE id < 4)
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND EXISTS (SELECT FROM c WHERE c.k = a.v AND c.v = b.v)
SELECT a.id, x.* FROM a LEFT JOIN LATERAL (SELECT id, v FROM b WHERE b.k = a.k ORDER BY v DESC, id LIMIT 2) x ON true
SELECT a.id, x.* FROM a, LATERAL (SELECT v, count(*) FROM b WHERE b.k < a.k GROUP BY v) x
SELECT a.id, x.* FROM a, LATERAL (SELECT b.id, c.id FROM (SELECT * FROM b WHERE k = a.k) b FULL JOIN (SELECT * FROM c WHERE k = a.v) c USING (v)) x
SELECT a.id, x.* FROM a, LATERAL (SELECT id, rank() OVER (ORDER BY v) FROM b WHERE b.k <> a.k AND id < 6) x

-- Aggregates
SELECT count(*), count(v), sum(v), avg(v), min(s), max(s) FROM a
SELECT count(*), sum(v), bool_and(v > 1), array_agg(v) FROM a WHERE false
SELECT k, sum(n), avg(n), min(n)::numeric(9,3), sum(id::bigint), sum(f), avg(f), max(f), min(at), max(at::date) FROM a GROUP BY k
SELECT s, count(*) FILTER (WHERE v > 2), count(DISTINCT v), count(DISTINCT n) FROM a GROUP BY s
SELECT k, sum(DISTINCT v), avg(DISTINCT v), array_agg(DISTINCT v) FROM a GROUP BY k
SELECT k, bool_and(v > 1), bool_or(v > 3), every(s < 'c') FROM a GROUP BY k
SELECT k, stddev(v), stddev_pop(v), variance(n), var_pop(n), stddev_samp(n), stddev(f), var_pop(f) FROM a GROUP BY k
SELECT k, percentile_cont(0.3) WITHIN GROUP (ORDER BY v), percentile_cont(0.3) WITHIN GROUP (ORDER BY n DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY s DESC) FROM a GROUP BY k
SELECT k, array_agg(s ORDER BY v DESC, id), string_agg(s, ', ' ORDER BY id), jsonb_agg(doc ORDER BY id) FROM a GROUP BY k
SELECT array_agg(v) FROM (SELECT v FROM a ORDER BY id DESC) x
SELECT k, sum(at - '2024-01-01'), avg(at - '2024-01-01'), max(at - '2024-01-01') FROM a GROUP BY k
SELECT sum(f / 0.5), sum(CASE WHEN v = 1 THEN 'Infinity' ELSE f END), stddev(CASE WHEN v = 1 THEN 'NaN' ELSE f END) FROM a GROUP BY k
SELECT (k + 1) * 2 AS twice, count(*) FROM a GROUP BY k + 1 HAVING count(*) > 1 AND k + 1 > 1
SELECT k % 2 AS odd, s, sum(v) FROM a GROUP BY odd, 2
SELECT v > 2, at::date, list, count(*) FROM a GROUP BY 1, 2, 3
SELECT at, count(*) FROM a GROUP BY at
SELECT v > 2, count(*) FROM a GROUP BY 1
SELECT doc, count(*) FROM a GROUP BY doc
SELECT v * 1.50, count(*) FROM a GROUP BY 1
SELECT 1 FROM a HAVING count(*) > 3
SELECT 'x' AS x, count(*) FROM a WHERE v > 100 GROUP BY 1
SELECT b.id, b.v, count(*) FROM b JOIN a USING (k) GROUP BY b.id
SELECT n, count(*) FROM (SELECT k, count(*) AS n FROM a GROUP BY k) x GROUP BY n
SELECT k, sum(v) / count(*) FILTER (WHERE v IS NULL OR v > 0) FROM a GROUP BY k HAVING count(*) FILTER (WHERE v IS NULL OR v > 0) > 0
SELECT DISTINCT k, s FROM a
SELECT DISTINCT id, k FROM b
SELECT DISTINCT ON (k) k, id FROM a ORDER BY k, v DESC NULLS LAST, id
SELECT k, count(*) FROM a GROUP BY k ORDER BY count(*) DESC, k NULLS FIRST LIMIT 3 OFFSET 1
SELECT id FROM a ORDER BY s DESC, -id OFFSET 4
SELECT id FROM a LIMIT 0
SELECT * FROM (SELECT v FROM a ORDER BY v FETCH FIRST 3 ROWS WITH TIES) x

-- Set operations
SELECT k FROM a UNION ALL SELECT v FROM b UNION ALL SELECT NULL
SELECT k, 'a' FROM a UNION SELECT v, 'b' FROM b UNION SELECT '7', NULL ORDER BY 1, 2
SELECT k, v FROM a INTERSECT SELECT k, v FROM b
SELECT k FROM a INTERSECT ALL SELECT v::bigint FROM b
SELECT k, v FROM a EXCEPT SELECT k, v FROM b
SELECT k FROM a EXCEPT ALL SELECT k FROM b
SELECT * FROM (SELECT k, count(*) AS n FROM a GROUP BY k UNION ALL SELECT k, v FROM b) x WHERE n > 2

-- Subqueries
SELECT id FROM a WHERE v > (SELECT avg(v) FROM b)
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k), (SELECT v FROM b WHERE b.id = a.v) FROM a
SELECT id, (SELECT count(*) + 1 FROM b WHERE b.k < a.k OR a.k IS NULL) FROM a
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k HAVING count(*) < 3) FROM a
SELECT id, (SELECT coalesce(sum(v), -1) FROM b WHERE b.k = a.k AND a.v > 1) FROM a
SELECT id, (SELECT sum(v + a.v) FROM b WHERE b.k = a.k), (SELECT a.v + 1), (SELECT 1 WHERE a.v > 2) FROM a
SELECT id, (SELECT max(a.n::text || b.v) FROM b) FROM a
SELECT id, (SELECT s FROM b WHERE b.k = a.k ORDER BY v, id LIMIT 1) FROM a
SELECT id, (SELECT v FROM b WHERE b.k = a.k) FROM a
SELECT id, CASE WHEN id < 0 THEN (SELECT v FROM b) END FROM a
SELECT id, CASE WHEN v <> 0 THEN (SELECT sum(b.v / a.v) FROM b) END FROM a
SELECT id, CASE WHEN v <> 0 THEN EXISTS (SELECT FROM b WHERE b.k = 6 / a.v AND b.id > a.id) END FROM a
SELECT id FROM a WHERE v = 0 OR v > (SELECT min(10 / a.v - b.v) FROM b)
SELECT id, (SELECT sum(6 / b.k) FROM b WHERE b.k = a.k) FROM a WHERE k <> 0
SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE b.k = a.k AND b.v <> a.v)
SELECT id FROM a WHERE NOT EXISTS (SELECT 1 / 0 FROM b WHERE b.k = a.k LIMIT 1) OR v = 1
SELECT id, EXISTS (SELECT FROM b WHERE b.k = a.k AND b.v > a.v), EXISTS (SELECT FROM b WHERE id < 0) FROM a
SELECT id FROM a WHERE v IN (SELECT v FROM b WHERE b.k = a.k)
SELECT id FROM a WHERE v NOT IN (SELECT v FROM b WHERE b.k = a.k)
SELECT id, v IN (SELECT k FROM b), v NOT IN (SELECT k FROM b WHERE k > 1), v IN (SELECT k FROM b WHERE false) FROM a
SELECT id, (k, v) IN (SELECT k, v FROM b), (k, v) <> ALL (SELECT k, v FROM b WHERE id < 5) FROM a
SELECT id, v > ALL (SELECT v FROM b WHERE b.k = a.k AND b.id > a.id), v < ANY (SELECT v FROM b WHERE id < 4), s LIKE ANY (SELECT s FROM b) FROM a
SELECT id FROM a WHERE k IN (SELECT max(k) FROM b WHERE b.v = a.v)
SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE b.k = a.k AND NOT EXISTS (SELECT FROM c WHERE c.k = b.v AND c.v = a.v))
SELECT id, (SELECT count(*) FROM (SELECT v FROM b WHERE k = a.k UNION SELECT v FROM c WHERE k > a.v) u) FROM a
SELECT id, (SELECT count(c.id) FROM b LEFT JOIN c ON c.k = b.k AND c.v = a.v) FROM a
SELECT id, (SELECT max((SELECT count(*) FROM c WHERE c.k = b.k AND c.v > a.v)) FROM b WHERE b.v = a.k) FROM a
SELECT k, sum((SELECT count(*) FROM b WHERE b.v = a.v)), (SELECT max(v) FROM b WHERE b.k = a.k) FROM a GROUP BY k HAVING count(*) IN (SELECT v FROM b)
SELECT (SELECT count(*) FROM b WHERE b.k = a.k) AS m, count(*) FROM a GROUP BY m
SELECT id FROM a ORDER BY (SELECT count(*) FROM b WHERE b.k = a.k), id LIMIT 5
SELECT id, ARRAY(SELECT v FROM b WHERE b.k = a.k ORDER BY id DESC) FROM a
SELECT id, (SELECT sum(e) FROM unnest(list) e) FROM a

-- A subquery that reads no outer column fails only if a row needs its result
SELECT id, CASE WHEN id < 0 THEN (SELECT sum(1 / (id - id)) FROM c) END FROM a
SELECT id, CASE WHEN id >= 0 THEN (SELECT sum(1 / (id - id)) FROM c) END FROM a
SELECT id, coalesce(id, (SELECT max(v) FROM c WHERE 1 / (id - id) > 0)) FROM a
SELECT id, (SELECT max(1 / (id - id)) FROM b) FROM a WHERE id < 0
SELECT id FROM a WHERE id < 0 AND v > (SELECT max(1 / (id - id)) FROM b)
SELECT id FROM a WHERE id >= 0 OR v IN (SELECT 1 / (id - id) FROM b)
SELECT id FROM a WHERE id >= 0 OR v NOT IN (SELECT 1 / (id - id) FROM c)
SELECT id FROM a WHERE id < 0 OR v NOT IN (SELECT 1 / (id - id) FROM c)
SELECT id FROM a WHERE v IN (SELECT 1 / (id - id) FROM b)
SELECT id, CASE WHEN id < 0 THEN EXISTS (SELECT FROM c WHERE 1 / (id - id) > 0) END FROM a
SELECT id, (SELECT max(CASE WHEN b.id < 0 THEN (SELECT sum(1 / (id - id)) FROM c) ELSE a.v END) FROM b WHERE b.k = a.k) FROM a
WITH w AS (SELECT 1 / (id - id) AS q FROM b) SELECT id, CASE WHEN id < 0 THEN (SELECT max(q) FROM w) + (SELECT min(q) FROM w) END FROM a

-- NaN is the greatest float, and equals itself
SELECT k, min(x), max(x), min(x::real), max(x::real), count(DISTINCT x) FROM (SELECT k, CASE v WHEN 0 THEN 'NaN' WHEN 1 THEN 'Infinity' WHEN 2 THEN '-Infinity' ELSE f END AS x FROM a) y GROUP BY k
SELECT v, min(x), max(x), sum(x), avg(x) FROM (SELECT v, CASE WHEN v = 0 OR k = 0 THEN 'NaN' ELSE f END AS x FROM b) y GROUP BY v
SELECT id, min(x) OVER w, max(x) OVER w FROM (SELECT id, CASE WHEN v < 2 THEN 'NaN' ELSE f END AS x FROM a) y WINDOW w AS (ORDER BY id ROWS 1 PRECEDING)

-- Windows
SELECT id, row_number() OVER (PARTITION BY k ORDER BY v, id), rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM a WINDOW w AS (ORDER BY v DESC)
SELECT id, ntile(4) OVER w, lag(s) OVER w, lead(v, 2, -1) OVER w, lag(v, 1, k) OVER w FROM a WINDOW w AS (PARTITION BY k > 1 ORDER BY id)
SELECT id, sum(n) OVER (ORDER BY v), avg(v) OVER (PARTITION BY k), count(*) OVER (), max(at) OVER (PARTITION BY s) FROM a
SELECT id, sum(v) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING), min(s) OVER (w ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), first_value(v) OVER w, last_value(v) OVER (w ROWS 1 PRECEDING) FROM a WINDOW w AS (ORDER BY id)
SELECT id, count(*) OVER (ORDER BY v DESC RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING), sum(v) FILTER (WHERE k > 0) OVER (ORDER BY at RANGE '1 minute' PRECEDING) FROM a
SELECT id, array_agg(v) OVER w, string_agg(s, '-') OVER w, stddev(v) OVER w, bool_or(v > 3) OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)
SELECT k, sum(v), sum(sum(v)) OVER (ORDER BY k), rank() OVER (ORDER BY count(*)) IN (SELECT v FROM b) FROM a GROUP BY k
SELECT * FROM (SELECT k, id, row_number() OVER (PARTITION BY k ORDER BY v DESC, id) AS n FROM a) x WHERE n <= 2 AND k > 0
SELECT id FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY v) AS r FROM a) x WHERE r = 1
SELECT id FROM (SELECT *, dense_rank() OVER (ORDER BY v) AS r FROM a) x WHERE r = 2 AND k <> 1
SELECT x FROM (VALUES (1.5::numeric(3,1)), (12345.678)) v (x) UNION SELECT 2.25::numeric(4,2)
SELECT x::text FROM (SELECT 1.5::numeric(3,1) UNION ALL SELECT 12345.678) v (x)
