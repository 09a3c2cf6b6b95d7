"""Growing, simplifying and predicting, beside the fastest peers."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from timing import FULL_TREE, report, seconds, synthetic

import treerules as tr
from treerules.common.threads import thread_count

THREADS = thread_count(None)
ADULT = Path(__file__).parents[2] / "shared" / "data" / "adult.csv.gz"


def _full_tree(name: str, X: Any, y: Any, weights: Any = None, peer_X: Any = None) -> None:
    peer = DecisionTreeRegressor() if y.dtype.kind == "f" else DecisionTreeClassifier()
    peer_X = X if peer_X is None else peer_X
    ours = seconds(lambda: tr.learn(X, y, sample_weight=weights, **FULL_TREE).predict(X[:1000]))
    theirs = seconds(lambda: peer.fit(peer_X, y, sample_weight=weights).predict(peer_X[:1000]))
    report(name, ours, scikit_learn=theirs)


def growing() -> None:
    """Growing a full tree, and predicting with it once"""
    for n_rows in (1000, 100_000, 1_000_000):
        _full_tree(f"{n_rows:,} × 20, two classes", *synthetic(n_rows))


def variations() -> None:
    """The same on other kinds of table, 100,000 × 20"""
    (X, y), rng = synthetic(100_000), np.random.default_rng(0)
    _full_tree("ten classes", *synthetic(100_000, 10))
    _full_tree("regression", *synthetic(100_000, 0))
    _full_tree("weights", X, y, rng.uniform(0.5, 2, len(y)))
    _full_tree("10% missing", np.where(rng.random(X.shape) < 0.1, np.nan, X), y)
    _full_tree(
        "float64 in a data frame", pd.DataFrame(X + rng.normal(0, 1e-9, X.shape)).add_prefix("f"), y
    )
    frame = pd.DataFrame(X).add_prefix("f")
    for name in frame.columns[:10]:
        frame[name] = pd.qcut(frame[name], 8, labels=list("dagbhcfe")).astype(str)
    _full_tree(
        "half text categories (peer: one-hot, not timed)",
        frame,
        y,
        peer_X=pd.get_dummies(frame).to_numpy(np.float32),
    )


def learners() -> None:
    """Other learners"""
    import lightgbm
    import xgboost

    for n_rows in (100_000, 1_000_000):
        X, y = synthetic(n_rows)
        one = {"n_estimators": 1, "max_depth": 8, "n_jobs": THREADS}
        report(
            f"depth 8, {n_rows:,} rows",
            seconds(lambda X=X, y=y: tr.learn(X, y, max_depth=8, **FULL_TREE)),
            LightGBM=seconds(
                lambda X=X, y=y, one=one: lightgbm.LGBMClassifier(
                    num_leaves=256, verbose=-1, **one
                ).fit(X, y)
            ),
            XGBoost=seconds(
                lambda X=X, y=y, one=one: xgboost.XGBClassifier(tree_method="hist", **one).fit(X, y)
            ),
        )
    X, y = synthetic(100_000)
    report(
        "`max_leaf_nodes=31`, 100,000 rows",
        seconds(lambda: tr.learn(X, y, max_leaf_nodes=31, **FULL_TREE)),
        **{"our own depth 5": seconds(lambda: tr.learn(X, y, max_depth=5, **FULL_TREE))},
    )
    for n_rows, n_classes in ((100_000, 2), (100_000, 0), (400_000, 2)):
        X, y = synthetic(n_rows, n_classes)
        peer = DecisionTreeClassifier() if n_classes else DecisionTreeRegressor()
        fit = seconds(lambda X=X, y=y, peer=peer: peer.fit(X, y))
        kind = f"{n_rows:,} rows, {'two classes' if n_classes else 'regression'}"
        report(
            f"the default learner, {kind}",
            seconds(lambda X=X, y=y: tr.learn(X, y)),
            one_scikit_learn_fit=fit,
        )
        if (n_rows, n_classes) == (100_000, 2):
            ours = seconds(
                lambda X=X, y=y: tr.learn(X, y, algorithm="cart", prune="none").to_text()
            )
            report(f"a full tree, simplified and written, {kind}", ours, one_scikit_learn_fit=fit)
    if ADULT.exists():
        table = pd.read_csv(ADULT)
        y = table.pop("income")
        encoded = pd.get_dummies(table).to_numpy(np.float32)
        fit = seconds(lambda: DecisionTreeClassifier().fit(encoded, y))
        for algorithm, prune in (("id3", "pep"), ("c45", "ebp")):
            options = {"algorithm": algorithm, "prune": prune, "simplify": False}
            ours = seconds(lambda options=options: tr.learn(table, y, **options))
            report(
                f"{algorithm} with {prune} on adult (peer: one-hot, not timed)",
                ours,
                scikit_learn=fit,
            )


def _compiled(peer: Any, folder: str) -> Any:
    import tl2cgen
    import treelite
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(1).fit(
        np.eye(peer.n_features_in_), np.arange(peer.n_features_in_) % 2
    )
    forest.estimators_ = [peer]
    library = f"{folder}/{peer.get_n_leaves()}.so"
    tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library)
    predictor = tl2cgen.Predictor(library, nthread=THREADS)
    return lambda X: predictor.predict(tl2cgen.DMatrix(X))


def predicting() -> None:
    """Predicting a million rows from a loaded rule file"""
    X, y = synthetic(1_100_000)
    rows = X[100_000:]
    frame = pd.DataFrame(rows.astype(np.float64)).add_prefix("x")
    with TemporaryDirectory() as folder:
        for n_leaves in (30, 250, 2000):
            peer = DecisionTreeClassifier(max_leaf_nodes=n_leaves).fit(X[:100_000], y[:100_000])
            model, compiled = (
                tr.parse(tr.from_model(peer, simplify=False).to_text()),
                _compiled(peer, folder),
            )
            assert (model.predict(rows) == peer.predict(rows)).all()
            report(
                f"{n_leaves:,} rules, float32 array",
                seconds(lambda model=model: model.predict(rows)),
                scikit_learn=seconds(lambda peer=peer: peer.predict(rows)),
                TL2cgen=seconds(lambda compiled=compiled: compiled(rows)),
            )
            report(
                f"{n_leaves:,} rules, float64 data frame",
                seconds(lambda model=model: model.predict(frame)),
                scikit_learn=seconds(lambda peer=peer: peer.predict(frame)),
            )
    one = frame[:1]
    report(
        "one row of a data frame",
        seconds(lambda: model.predict(one)),
        scikit_learn=seconds(lambda: peer.predict(one)),
    )
