CASE
  WHEN age >= 65 THEN 'refer'
  WHEN duration > 48 THEN 'decline'
  WHEN checking_status = '<0' AND credit_amount > 4000 THEN 'decline'
  WHEN employment = 'unemployed' THEN 'refer'
  ELSE 'accept'
END
