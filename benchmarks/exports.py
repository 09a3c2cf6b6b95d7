"""Exported SQL and Python, and imported ensembles, beside orbital, m2cgen and the libraries."""

import os
import sqlite3
import sys
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import psycopg
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import cpu_seconds, report, seconds, synthetic

import treerules as tr

SIZES = (30, 250, 2000)
NO_TREE = """SELECT CASE WHEN x0 > 0 THEN 1 ELSE 0 END AS a,
    CASE WHEN x1 > 0 THEN 'r1' ELSE 'r2' END AS b, x2 AS c, x3 AS d FROM t"""


def _table(n_rows: int) -> tuple[pd.DataFrame, Any]:
    X, y = synthetic(n_rows, 0, 10)
    return pd.DataFrame(X.astype(np.float64)).add_prefix("x"), y


def _orbital(fitted: Any, dialect: str) -> str:
    import orbital
    import orbital.types

    columns = {name: orbital.types.DoubleColumnType() for name in fitted.feature_names_in_}
    parsed = orbital.parse_pipeline(Pipeline([("model", fitted)]), features=columns)
    return str(orbital.export_sql("t", parsed, dialect=dialect))


def _connections(table: pd.DataFrame) -> dict[str, Any]:
    connections: dict[str, Any] = {
        "duckdb": duckdb.connect(),
        "sqlite": sqlite3.connect(":memory:"),
    }
    connections["duckdb"].from_df(table).create("t")
    table[:300_000].to_sql("t", connections["sqlite"], index=False)
    if url := os.environ.get("TREERULES_TEST_POSTGRES"):
        connections["postgres"] = server = psycopg.connect(
            url, autocommit=True, prepare_threshold=None
        )
        server.execute(
            f"SET jit = off; CREATE TEMP TABLE t ({', '.join(f'{c} float8' for c in table)})"
        )
        with server.cursor().copy("COPY t FROM STDIN CSV") as copy:
            copy.write(table[:300_000].to_csv(index=False, header=False))
    return connections


def sql() -> None:
    """Running one regression tree as SQL"""
    table, y = _table(1_000_000)
    connections = _connections(table)
    for n_leaves in SIZES:
        fitted = DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(table[:100_000], y[:100_000])
        for engine, connection in connections.items():

            def total(query: str, connection: Any = connection) -> Any:
                return connection.execute(query).fetchone()[0]

            ours = (
                f"SELECT sum(p) FROM (SELECT {tr.from_model(fitted).to_sql(engine)} AS p FROM t) q"
            )
            theirs = f"SELECT sum(variable) FROM ({_orbital(fitted, engine)}) q"
            try:
                assert np.isclose(total(ours), float(total(theirs)), rtol=1e-5)
            except (psycopg.Error, sqlite3.Error) as error:
                report(
                    f"{engine}, {n_leaves:,} leaves (orbital's fails: {error})",
                    seconds(lambda q=ours: total(q)),
                )
                continue
            report(
                f"{engine}, {n_leaves:,} leaves",
                seconds(lambda q=ours: total(q), 3),
                orbital=seconds(lambda q=theirs: total(q), 3),
            )


def selects() -> None:
    """A SELECT of the prediction, the rule and two probabilities"""
    X, y = synthetic(1_000_000, 2, 10)
    table = pd.DataFrame(X.astype(np.float64)).add_prefix("x")
    connections = _connections(table)
    for n_leaves in SIZES[:2]:
        fitted = DecisionTreeClassifier(max_leaf_nodes=n_leaves).fit(table[:100_000], y[:100_000])
        model = tr.from_model(fitted)
        for engine, connection in connections.items():

            def taken(query: str, connection: Any = connection) -> float:
                columns = connection.execute(f"SELECT * FROM ({query}) q LIMIT 0").description
                outputs = (f'max("{own[0]}")' for own in columns if own[0] not in table)
                every = f"SELECT {', '.join(outputs)} FROM ({query}) q"
                return seconds(lambda: connection.execute(every).fetchall())

            bare = f"SELECT {model.to_sql(engine, output='probability')} AS p FROM t"
            report(
                f"{engine}, {n_leaves:,} leaves",
                taken(model.to_sql(engine, "t", probabilities=True)),
                orbital=taken(_orbital(fitted, engine)),
                **{"one bare expression": taken(bare), "four outputs of no tree": taken(NO_TREE)},
            )


def python() -> None:
    """Running one tree as Python on 20,000 rows, one call each"""
    import m2cgen

    X, y = synthetic(120_000, 2, 10)
    rows = X[100_000:].tolist()
    for n_leaves in SIZES:
        fitted = DecisionTreeClassifier(max_leaf_nodes=n_leaves).fit(X[:100_000], y[:100_000])
        exec((model := tr.from_model(fitted)).to_python(), ours := {})
        exec(m2cgen.export_to_python(fitted), theirs := {})
        values = [[row[int(feature.name[1:])] for feature in model.features] for row in rows]
        peer = seconds(lambda score=theirs["score"]: all(score(row) for row in rows))
        for name in ("decide_fast", "decide"):
            assert [list(ours[name](*row)[2]) for row in values] == list(map(theirs["score"], rows))
            taken = seconds(lambda f=ours[name], values=values: all(f(*row) for row in values))
            report(f"`{name}`, {n_leaves:,} leaves", taken, m2cgen=peer)


def python_rows() -> None:
    """Running `predict(row)` as Python on 2,000 dicts, in CPU time"""
    import lightgbm
    import m2cgen

    sys.setrecursionlimit(100_000)
    X, y = synthetic(102_000, 2, 10)
    names = [sys.intern(f"x{at}") for at in range(10)]
    rows = [dict(zip(names, row, strict=True)) for row in X[100_000:].tolist()]
    sources = {
        f"{n:,} leaves": DecisionTreeClassifier(max_leaf_nodes=n, random_state=0) for n in SIZES
    }
    sources["100 boosted trees"] = lightgbm.LGBMRegressor(n_estimators=100, verbose=-1)
    # m2cgen's function takes a list and gives scores, so its caller must do the rest.
    lists = "[row[name] for name in NAMES]", f"[{', '.join(f'row[{name!r}]' for name in names)}]"
    for work, source in sources.items():
        model = tr.from_model(source.fit(X[:100_000], y[:100_000]), feature_names=names)
        answer = "1 if said[1] > said[0] else 0" if model.labels else "said"
        theirs = m2cgen.export_to_python(source)
        callers = (f"def predict(row): said = score({own}); return {answer}" for own in lists)
        loops = []
        for code in (model.to_python(), *(f"{theirs}\n{caller}" for caller in callers)):
            exec(code, module := {"NAMES": names})
            loops.append(lambda predict=module["predict"]: [predict(row) for row in rows])
        assert all(np.allclose(loop(), source.predict(X[100_000:])) for loop in loops)
        ours, looped, spelled_out = cpu_seconds(loops)
        report(work, ours, **{"m2cgen": looped, "m2cgen with keys spelled out": spelled_out})


def ensembles() -> None:
    """Ensembles of depth 6"""
    import lightgbm
    import m2cgen
    import xgboost

    table, y = _table(100_000)
    sys.setrecursionlimit(100_000)
    for n_trees in (100, 1000):
        forest = RandomForestRegressor(n_trees, max_depth=6, random_state=0, n_jobs=-1)
        fitted = forest.fit(table[:4000], y[:4000])
        ours = seconds(lambda fitted=fitted: tr.from_model(fitted).to_python())
        report(
            f"{n_trees:,} trees to Python",
            ours,
            m2cgen=seconds(lambda fitted=fitted: m2cgen.export_to_python(fitted)),
        )
        ours = seconds(lambda fitted=fitted: tr.from_model(fitted).to_sql())
        peers = (
            {"orbital": seconds(lambda fitted=fitted: _orbital(fitted, "duckdb"))}
            if n_trees == 100
            else {}
        )
        report(f"{n_trees:,} trees to SQL", ours, **peers)
    size = {"n_estimators": 1000, "max_depth": 6}
    for source in (
        fitted,
        GradientBoostingRegressor(subsample=0.3, **size).fit(table[:4000], y[:4000]),
        HistGradientBoostingRegressor(max_iter=1000, max_depth=6, early_stopping=False).fit(
            table[:8000], y[:8000]
        ),
        lightgbm.LGBMRegressor(num_leaves=64, verbose=-1, **size).fit(table[:8000], y[:8000]),
        xgboost.XGBRegressor(**size).fit(table[:8000], y[:8000]),
        xgboost.XGBRegressor(n_estimators=300, max_depth=6).fit(table[:8000], y[:8000]),
    ):
        model = tr.from_model(source)
        assert np.allclose(model.predict(table[:999]), source.predict(table[:999]), rtol=1e-5)
        theirs = seconds(lambda source=source: source.predict(table))
        report(
            f"{len(model.content.members):,} trees, predicting 100,000 rows",
            seconds(lambda model=model: model.predict(table)),
            **{type(source).__name__: theirs},
        )
