"""Puts a table in each kind of database, with the driver alone."""

import sqlite3
from contextlib import closing
from datetime import date, datetime
from functools import cache
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import treerules as tr
from support.artefacts import engine_url
from treerules.data.sql.connections import connect_mysql, connect_postgres

SERVERS = [pytest.param(own, marks=pytest.mark.engines) for own in ("postgres", "mysql", "mariadb")]
PLACES = ["sqlite", "duckdb", "parquet", *SERVERS, pytest.param("spark", marks=pytest.mark.engines)]
WAREHOUSE = TemporaryDirectory()
TYPES = {
    "double": "DOUBLE PRECISION",
    "int64": "BIGINT",
    "bool": "BOOLEAN",
    "string": "VARCHAR(40)",
    "date32[day]": "DATE",
    "timestamp[us]": "TIMESTAMP",
}


def loans(n_rows=3000, seed=0):
    """With gaps in every feature, an awkward name, and values that differ only in case."""
    rng = np.random.default_rng(seed)
    income, age = rng.lognormal(10, 1, n_rows), rng.integers(18, 80, n_rows)
    plan = rng.choice(["basic", "it's", "é, 5%", "pro"], n_rows)
    days, hours = rng.integers(0, 700, n_rows), rng.uniform(0, 9000, n_rows)
    risk = (income < 15000) + 1.0 * (plan == "it's") + (days > 500) + (age < 30) + (hours < 2000)
    risk += rng.normal(0, 0.5, n_rows)

    def gappy(values):
        return pa.array(values, mask=rng.random(n_rows) < 0.04)

    return pa.table(
        {
            'net "income"': gappy(income),
            "age": gappy(age),
            "plan": gappy(plan),
            "since": gappy(np.datetime64("2022-01-01") + days),
            "seen": gappy(np.datetime64("2024-01-01", "us") + (hours * 3.6e9).astype(np.int64)),
            "region": gappy(rng.choice(["north", "north", "North", "south"], n_rows)),
            "weight": rng.integers(1, 5, n_rows) / 2,
            "loss": gappy(np.round(100 * risk, 2)),
            "bad": gappy(np.where(risk > 2, "yes", "no")),
        }
    )


@cache
def spark():
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.ui.showConsoleProgress", "false")
    builder = builder.config("spark.sql.warehouse.dir", WAREHOUSE.name)
    return builder.config("spark.driver.host", "127.0.0.1").getOrCreate()


def connect(engine):
    return (connect_postgres if engine == "postgres" else connect_mysql)(engine_url(engine))


def stored(engine, table, folder, name="my loans"):
    """What to give in the table's place."""
    path = folder / f"{name}.{engine}"
    if engine in ("parquet", "spark"):
        path.mkdir()
        for at, part in enumerate((table[: len(table) // 2], table[len(table) // 2 :])):
            pyarrow.parquet.write_table(part, path / f"{at}.parquet")
        return path if engine == "parquet" else spark().read.parquet(str(path))
    if engine == "duckdb":
        with duckdb.connect(path) as connection:
            connection.from_arrow(table).create(f'"{name}"')
        return tr.database(path, table=name)
    is_mysql, is_file = engine in ("mysql", "mariadb"), engine == "sqlite"
    types = TYPES | ({"timestamp[us]": "DATETIME(6)"} if is_mysql else {})

    def quoted(text):
        return f"`{text}`" if is_mysql else '"{}"'.format(text.replace('"', '""'))

    rows = [
        [str(v) if is_file and isinstance(v, date | datetime) else v for v in row.values()]
        for row in table.to_pylist()
    ]
    columns = ", ".join(f"{quoted(own.name)} {types[str(own.type)]}" for own in table.schema)
    marks = ", ".join(["?" if is_file else "%s"] * table.num_columns)
    with closing(sqlite3.connect(path) if is_file else connect(engine)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        charset = " CHARACTER SET utf8mb4" if is_mysql else ""
        cursor.execute(f"CREATE TABLE {quoted(name)} ({columns}){charset}")
        cursor.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)
        connection.commit()
    return tr.database(path if is_file else engine_url(engine), table=name)


def assert_alike(one, other, place=""):
    """As `==`, but for the last digits of sums."""
    if hasattr(one, "to_dict"):
        one, other = one.to_dict(), other.to_dict()
    if isinstance(one, dict | list):
        assert len(one) == len(other), place
        for key in one if isinstance(one, dict) else range(len(one)):
            assert_alike(one[key], other[key], f"{place}/{key}")
    else:
        assert one == (pytest.approx(other, 1e-9, 1e-9) if isinstance(one, float) else other), place
