-- The 22 business questions of TPC-H, with the parameters of its validation run.

-- 1: the lines shipped up to a date, by their flags
SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity, sum(l_extendedprice) AS price,
  sum(l_extendedprice * (1 - l_discount)) AS discounted, sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charged,
  avg(l_quantity) AS mean_quantity, avg(l_extendedprice) AS mean_price, avg(l_discount) AS mean_discount, count(*) AS lines
FROM lineitem WHERE l_shipdate <= date '1998-12-01' - interval '90' day GROUP BY 1, 2 ORDER BY 1, 2;

-- 2: the cheapest suppliers in a region of each part of a kind
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part, supplier, partsupp, nation, region
WHERE ps_partkey = p_partkey AND ps_suppkey = s_suppkey AND n_nationkey = s_nationkey AND r_regionkey = n_regionkey
  AND p_size = 15 AND p_type LIKE '%BRASS' AND r_name = 'EUROPE'
  AND ps_supplycost = (
    SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
    WHERE ps_partkey = p_partkey AND ps_suppkey = s_suppkey AND n_nationkey = s_nationkey AND r_regionkey = n_regionkey AND r_name = 'EUROPE')
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100;

-- 3: the most valuable orders not yet shipped
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM customer, orders, lineitem
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey AND c_mktsegment = 'BUILDING' AND o_orderdate < '1995-03-15' AND l_shipdate > '1995-03-15'
GROUP BY 1, 3, 4 ORDER BY revenue DESC, o_orderdate LIMIT 10;

-- 4: a quarter's orders that had a late line, by priority
SELECT o_orderpriority, count(*) AS orders FROM orders
WHERE o_orderdate >= '1993-07-01' AND o_orderdate < date '1993-07-01' + interval '3' month
  AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_receiptdate > l_commitdate)
GROUP BY 1 ORDER BY 1;

-- 5: revenue from suppliers in the customer's own nation
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer, orders, lineitem, supplier, nation, region
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey AND s_suppkey = l_suppkey AND s_nationkey = c_nationkey
  AND n_nationkey = s_nationkey AND r_regionkey = n_regionkey AND r_name = 'ASIA' AND o_orderdate >= '1994-01-01' AND o_orderdate < '1995-01-01'
GROUP BY 1 ORDER BY 2 DESC;

-- 6: what some discounts cost in a year
SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
WHERE l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01' AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24;

-- 7: trade between two nations
SELECT seller, buyer, year, sum(volume) AS revenue FROM (
  SELECT sn.n_name AS seller, cn.n_name AS buyer, extract(year FROM l_shipdate) AS year, l_extendedprice * (1 - l_discount) AS volume
  FROM supplier, lineitem, orders, customer, nation sn, nation cn
  WHERE l_suppkey = s_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey AND sn.n_nationkey = s_nationkey AND cn.n_nationkey = c_nationkey
    AND (sn.n_name = 'FRANCE' AND cn.n_name = 'GERMANY' OR sn.n_name = 'GERMANY' AND cn.n_name = 'FRANCE')
    AND l_shipdate BETWEEN '1995-01-01' AND '1996-12-31') trade
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- 8: a nation's share of a region's market
SELECT year, sum(CASE seller WHEN 'BRAZIL' THEN volume ELSE 0 END) / sum(volume) AS share FROM (
  SELECT extract(year FROM o_orderdate) AS year, l_extendedprice * (1 - l_discount) AS volume, sn.n_name AS seller
  FROM part, supplier, lineitem, orders, customer, nation cn, nation sn, region
  WHERE l_partkey = p_partkey AND l_suppkey = s_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
    AND cn.n_nationkey = c_nationkey AND r_regionkey = cn.n_regionkey AND sn.n_nationkey = s_nationkey
    AND r_name = 'AMERICA' AND p_type = 'ECONOMY ANODIZED STEEL' AND o_orderdate BETWEEN '1995-01-01' AND '1996-12-31') market
GROUP BY 1 ORDER BY 1;

-- 9: profit on a line of parts, by nation and year
SELECT n_name, extract(year FROM o_orderdate) AS year, sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity) AS profit
FROM part, supplier, lineitem, partsupp, orders, nation
WHERE l_partkey = p_partkey AND l_suppkey = s_suppkey AND ps_partkey = l_partkey AND ps_suppkey = l_suppkey
  AND o_orderkey = l_orderkey AND n_nationkey = s_nationkey AND p_name LIKE '%green%'
GROUP BY 1, 2 ORDER BY 1, 2 DESC;

-- 10: the customers who returned the most in a quarter
SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS lost, c_acctbal, n_name, c_address, c_phone, c_comment
FROM customer, orders, lineitem, nation
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey AND n_nationkey = c_nationkey
  AND l_returnflag = 'R' AND o_orderdate >= '1993-10-01' AND o_orderdate < '1994-01-01'
GROUP BY c_custkey, n_name ORDER BY lost DESC LIMIT 20;

-- 11: the parts that are a significant share of a nation's stock
WITH stock AS (
  SELECT ps_partkey, ps_supplycost * ps_availqty AS worth FROM partsupp, supplier, nation
  WHERE s_suppkey = ps_suppkey AND n_nationkey = s_nationkey AND n_name = 'GERMANY')
SELECT ps_partkey, sum(worth) AS worth FROM stock GROUP BY 1 HAVING sum(worth) > (SELECT 0.0001 * sum(worth) FROM stock) ORDER BY 2 DESC;

-- 12: late lines by the mode of shipping and the order's priority
SELECT l_shipmode, sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS high,
  sum(CASE WHEN o_orderpriority NOT IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS low
FROM orders, lineitem
WHERE l_orderkey = o_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_shipdate < l_commitdate AND l_commitdate < l_receiptdate
  AND l_receiptdate >= '1994-01-01' AND l_receiptdate < '1995-01-01'
GROUP BY 1 ORDER BY 1;

-- 13: how many customers have how many orders
SELECT orders, count(*) AS customers FROM (
  SELECT c_custkey, count(o_orderkey) FROM customer LEFT JOIN orders ON o_custkey = c_custkey AND o_comment NOT LIKE '%special%requests%'
  GROUP BY c_custkey) counts (customer, orders)
GROUP BY 1 ORDER BY 2 DESC, 1 DESC;

-- 14: the share of promotions in a month's revenue
SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END) / sum(l_extendedprice * (1 - l_discount)) AS share
FROM lineitem, part WHERE p_partkey = l_partkey AND l_shipdate >= '1995-09-01' AND l_shipdate < '1995-10-01';

-- 15: a quarter's top suppliers
WITH revenues (supplier, revenue) AS (
  SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) FROM lineitem WHERE l_shipdate >= '1996-01-01' AND l_shipdate < '1996-04-01' GROUP BY 1)
SELECT s_suppkey, s_name, s_address, s_phone, revenue FROM supplier, revenues
WHERE supplier = s_suppkey AND revenue = (SELECT max(revenue) FROM revenues) ORDER BY 1;

-- 16: how many suppliers without complaints there are for kinds of parts
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS suppliers FROM partsupp, part
WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%' AND p_size IN (3, 9, 14, 19, 23, 36, 45, 49)
  AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3;

-- 17: yearly revenue from small orders
SELECT sum(l_extendedprice) / 7.0 AS yearly FROM lineitem, part
WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
  AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey);

-- 18: large orders
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity) AS quantity FROM customer, orders, lineitem
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey AND o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 300)
GROUP BY 1, 2, 3, 4, 5 ORDER BY o_totalprice DESC, o_orderdate LIMIT 100;

-- 19: revenue from three kinds of parts that were flown and delivered in person
SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue FROM lineitem, part
WHERE p_partkey = l_partkey AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
    AND p_brand = 'Brand#12' AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG') AND l_quantity BETWEEN 1 AND 11 AND p_size BETWEEN 1 AND 5
  OR p_partkey = l_partkey AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
    AND p_brand = 'Brand#23' AND p_container IN ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK') AND l_quantity BETWEEN 10 AND 20 AND p_size BETWEEN 1 AND 10
  OR p_partkey = l_partkey AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
    AND p_brand = 'Brand#34' AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG') AND l_quantity BETWEEN 20 AND 30 AND p_size BETWEEN 1 AND 15;

-- 20: a nation's suppliers who have too much of some parts
SELECT s_name, s_address FROM supplier, nation
WHERE n_nationkey = s_nationkey AND n_name = 'CANADA' AND s_suppkey IN (
  SELECT ps_suppkey FROM partsupp
  WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%') AND ps_availqty > (
    SELECT 0.5 * sum(l_quantity) FROM lineitem
    WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01'))
ORDER BY 1;

-- 21: suppliers who alone kept an order of several suppliers waiting
SELECT s_name, count(*) AS waits FROM supplier, lineitem late, orders, nation
WHERE late.l_suppkey = s_suppkey AND o_orderkey = late.l_orderkey AND n_nationkey = s_nationkey
  AND n_name = 'SAUDI ARABIA' AND o_orderstatus = 'F' AND late.l_receiptdate > late.l_commitdate
  AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = late.l_orderkey AND l_suppkey <> late.l_suppkey)
  AND NOT EXISTS (SELECT * FROM lineitem WHERE l_orderkey = late.l_orderkey AND l_suppkey <> late.l_suppkey AND l_receiptdate > l_commitdate)
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100;

-- 22: customers with a good balance and no orders, by country code
SELECT code, count(*) AS customers, sum(c_acctbal) AS balance FROM (
  SELECT substring(c_phone FROM 1 FOR 2) AS code, c_acctbal FROM customer
  WHERE substring(c_phone FROM 1 FOR 2) IN ('13', '17', '18', '23', '29', '30', '31')
    AND c_acctbal > (SELECT avg(c_acctbal) FROM customer WHERE c_acctbal > 0 AND substring(c_phone FROM 1 FOR 2) IN ('13', '17', '18', '23', '29', '30', '31'))
    AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)) idle
GROUP BY 1 ORDER BY 1;
