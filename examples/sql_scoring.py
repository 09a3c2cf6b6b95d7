"""Learns rules for credit risk, and runs them inside a database."""

import csv
import sqlite3
from pathlib import Path

import treerules as tr

CREDIT = Path(__file__).parent / "data" / "credit.csv"

model = tr.learn(CREDIT, target="risk")
print(model.summary(), end="\n\n")

with CREDIT.open(newline="") as file:
    header, *rows = csv.reader(file)
database = sqlite3.connect(":memory:")
database.execute(f"CREATE TABLE applicants ({', '.join(header)})")
database.executemany(f"INSERT INTO applicants VALUES ({', '.join('?' * len(header))})", rows)
database.execute(model.to_sql("sqlite", table="applicants", view="scored"))

query = "SELECT rule, prediction, count(*), avg(prediction = risk) FROM scored GROUP BY 1, 2"
for rule, prediction, count, precision in database.execute(query):
    print(f"{rule} says {prediction} for {count} applicants, and is right for {precision:.0%}")

in_database = [prediction for (prediction,) in database.execute("SELECT prediction FROM scored")]
assert in_database == model.predict(CREDIT).tolist()
