-- Customer segments with two faults, for `treerules check` to find.
WITH recency AS (
  SELECT
    *,
    CASE
      WHEN days < 30 THEN 'active'
      WHEN days > 30 AND days <= 90 THEN 'cooling'
      WHEN days > 90 THEN 'lapsed'
    END AS recency
  FROM customers
)
SELECT
  id,
  recency,
  CASE
    WHEN spend / orders >= 100 THEN 'premium'
    WHEN orders >= 5 THEN 'loyal'
    WHEN orders >= 10 AND days <= 30 THEN 'champion'
    ELSE 'occasional'
  END AS segment
FROM recency;
