-- One round of changes, to rows that @round chooses. An order's key is never 8 to 31 past a multiple of 32.
INSERT INTO orders
  SELECT o_orderkey + 8, o_custkey, o_orderstatus, o_totalprice, o_orderdate, o_orderpriority, o_clerk, o_shippriority,
    o_comment
  FROM orders WHERE o_orderkey % 997 = @round AND o_orderkey % 32 < 8;
INSERT INTO lineitem
  SELECT l_orderkey + 8, l_partkey, l_suppkey, l_linenumber, l_quantity, l_extendedprice, l_discount, l_tax,
    l_returnflag, l_linestatus, l_shipdate, l_commitdate, l_receiptdate, l_shipinstruct, l_shipmode, l_comment
  FROM lineitem WHERE l_orderkey % 997 = @round AND l_orderkey % 32 < 8;
DELETE FROM lineitem WHERE l_orderkey % 991 = @round;
DELETE FROM orders WHERE o_orderkey % 991 = @round;
UPDATE lineitem SET l_quantity = l_quantity + 1, l_discount = 0.1 - l_discount, l_shipdate = l_shipdate - INTERVAL 9 DAY
  WHERE l_orderkey % 101 = @round;
UPDATE orders SET o_totalprice = o_totalprice + 1, o_orderpriority = '1-URGENT' WHERE o_orderkey % 101 = @round;
UPDATE customer SET c_acctbal = c_acctbal + 500 WHERE c_custkey % 11 = @round;
UPDATE supplier SET s_acctbal = s_acctbal - 500 WHERE s_suppkey % 11 = @round;
UPDATE partsupp SET ps_availqty = ps_availqty DIV 2, ps_supplycost = ps_supplycost + 1 WHERE ps_partkey % 101 = @round;
UPDATE part SET p_size = 51 - p_size WHERE p_partkey % 101 = @round;
