"""Scores partitioned Parquet on Spark. The model is a SQL expression, so no worker runs Python."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pyspark.sql import SparkSession, functions

import treerules as tr

CREDIT = Path(__file__).parent / "data" / "credit.csv"

model = tr.learn(CREDIT, target="risk")
# On a cluster, leave out the master and the host, and read from shared storage.
spark = (
    SparkSession.builder.master("local[*]").config("spark.driver.host", "127.0.0.1").getOrCreate()
)

with TemporaryDirectory() as folder:
    applicants = spark.read.csv(str(CREDIT), header=True, inferSchema=True)
    applicants.write.partitionBy("housing").parquet(f"{folder}/applicants")

    scored = spark.read.parquet(f"{folder}/applicants").withColumns(
        {
            output: functions.expr(model.to_sql("spark", output=output))
            for output in ("prediction", "rule")
        }
    )
    scored.write.partitionBy("housing").parquet(f"{folder}/scored")

    rows = [row.asDict() for row in spark.read.parquet(f"{folder}/scored").collect()]
    assert [row["rule"] for row in rows] == model.apply(rows).tolist()
    print(f"Spark scored {len(rows):,} rows as the model does")
