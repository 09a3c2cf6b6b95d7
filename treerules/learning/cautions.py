"""What the owner of a table should know about the rules that came of it."""

import math
from collections.abc import Iterator

import numpy as np

from treerules.common.options import defaults
from treerules.learning.fitting import Fit
from treerules.learning.grow.plain import plain_tree
from treerules.learning.options import LearnOptions
from treerules.learning.prune.training_only import best_first
from treerules.learning.recipes import Recipe
from treerules.model.dataset import Dataset
from treerules.model.tree import Tree

ROWS_SURVEYED = 20_000
# A column gives the target away if it alone leaves less than this share of the impurity.
LEFT_OF_LABELS, LEFT_OF_NUMBERS = 0.03, 0.01
MAX_SUSPECTS = 5
MIN_ROWS_FOR_SUSPICION = 30
# A trend against a constraint is reported from this many bits of gain.
CLEAR_TREND = 12.0
FEW_EVENTS = 20
SIZE_LIMITS = ("max_rules", "max_leaf_nodes", "max_depth", "max_conditions")
STOPPING_RULES = (
    *("min_samples_split", "min_samples_leaf", "min_impurity", "min_impurity_decrease"),
    *("min_gain", "early_stopping", "monotonic_cst"),
)


def about_columns(fit: Fit) -> Iterator[str]:
    rows, recipe = fit.rules.rows, fit.rules.recipe
    if recipe.options["prune"] == "none" and not (recipe.is_scored or recipe.policies):
        return
    if len(rows) > ROWS_SURVEYED:
        rows = rows.take(np.linspace(0, len(rows) - 1, ROWS_SURVEYED).astype(np.intp))
    if len(rows) < MIN_ROWS_FOR_SUSPICION or not np.ptp(rows.outcomes):
        return
    for name in _giveaways(
        rows, plain_tree(rows, max_depth=1) if fit.parts else fit.sized.path.tree
    ):
        yield (
            f"the column {name!r} alone gives the target away. If it is not known when the "
            f"decision is made, leave it out with ignore=[{name!r}] (--ignore)"
        )
    for policy in recipe.policies:
        name, given = policy.feature, 1 if policy.rising else -1
        if name not in (feature.name for feature in rows.features) or len(rows.target.labels) > 2:
            continue
        own, direction = _only(rows, name), recipe.growth.monotone[name]
        along, against = (_bits_gained(own, {name: sign}) for sign in (direction, -direction))
        if against > max(CLEAR_TREND, 4 * along):
            subject = f"the score of {policy.label!r}" if rows.target.labels else "the target"
            moves = "falls" if policy.rising else "rises"
            yield (
                f"the monotone constraint on {name!r} goes against the data, where "
                f"{subject} {moves} as {name!r} rises, so "
                f"the rules can make little use of it; check whether {-given} was meant"
            )


def _only(rows: Dataset, name: str) -> Dataset:
    return rows.with_features([[feature.name for feature in rows.features].index(name)])


def _bits_gained(rows: Dataset, monotone: dict[str, int]) -> float:
    stump = plain_tree(rows, max_depth=1, monotone=monotone)
    per_row = stump.weight[0] if rows.target.labels else 2 * math.log(2) * stump.impurity[0]
    return float(stump.gain[0] / per_row * rows.n_cases())


def _giveaways(rows: Dataset, grown: Tree) -> Iterator[str]:
    """Any such column would be at the root of a greedy tree, and would carry most of it."""
    most = min(len(rows) // 5, 2 * len(rows.target.labels) or 64)
    allowed = LEFT_OF_LABELS if rows.target.labels else LEFT_OF_NUMBERS
    for _ in range(MAX_SUSPECTS):
        if grown.n_nodes == 1:
            return
        name = grown.features[grown.splits.feature[0]].name
        alone = plain_tree(_only(rows, name), max_depth=2 * most.bit_length())
        if best_first(alone, most).gain.sum() < (1 - allowed) * alone.impurity[0]:
            return
        yield name
        rows = rows.with_features([at for at, f in enumerate(rows.features) if f.name != name])
        grown = plain_tree(rows, max_depth=1)


def about_rules(fit: Fit, n_cases: int) -> Iterator[str]:
    rules, rows = fit.rules, fit.rules.rows
    labels, said = rows.target.labels, rules.tree.outcome[rules.tree.is_leaf]
    all_agree = not np.ptp(said)
    is_single = all_agree and rules.number_at_most(1)
    if not np.ptp(rows.outcomes):
        what = f"label {labels[rows.outcomes[0]]!r}" if labels else f"target {rows.outcomes[0]:g}"
        yield f"every row has the {what}, so there is nothing to learn"
    elif is_single:
        yield f"the result is one rule, because {why_one_rule(fit)}"
    elif labels and all_agree:
        yield (
            f"every rule says {labels[int(said[0])]!r}; the scores still rank the rows. To favour "
            "rare labels, give class_weight='balanced' (--class-weight balanced)"
        )
    if rules.recipe.is_tiny and not is_single:
        yield (
            f"{n_cases} distinct rows are too few to validate rules; these describe the table, "
            "and may not hold for other rows"
        )


def why_one_rule(fit: Fit) -> str:
    rows, recipe, options = fit.rules.rows, fit.rules.recipe, fit.rules.recipe.options
    if not rows.features:
        return "no column is left to learn from"
    for name, least in zip(SIZE_LIMITS, (1, 1, 0, 0), strict=True):
        if options.get(name) == least:
            return f"{name} is {least}"
    if fit.rules.tree.n_nodes > 1:
        return (
            "the same label is the best for every group of rows that was found; "
            "objective='scores' (--objective scores) keeps rules that rank them"
        )
    if fit.sized.tree.n_nodes > 1:
        if fit.rules.pruned.n_nodes > 1:
            return "the rows' true means go against the monotone constraints"
        return f"no split fits in {options['max_rules']} rules and saves any error; raise max_rules"
    if fit.sized.path.tree.n_nodes == 1:
        return _why_nothing_grew(rows, recipe)
    if not fit.sized.trials:
        if recipe.validates_size or recipe.prune == "none":
            return "no split saves any error"
        method = (
            f"ccp_alpha={options['ccp_alpha']}" if options["ccp_alpha"] else f"{recipe.prune!r}"
        )
        return f"pruning with {method} removed every split; prune='none' (--prune none) shows them"
    counts = np.bincount(rows.outcomes) if rows.target.labels else np.zeros(1)
    cause = "no split did better than that rule on held-out rows"
    if rows.target.labels and (n_others := int(counts.sum() - counts.max())) < FEW_EVENTS:
        commonest = rows.target.labels[counts.argmax()]
        return f"{cause}: all but {n_others} of the rows are {commonest!r}, too few to learn from"
    return cause + "".join(f", given {limit}" for limit in _given(options)[:1])


def _given(options: LearnOptions) -> list[str]:
    """The options that could have stopped a split."""
    return [
        f"{name}={options.get(name)}"
        for name in (*STOPPING_RULES, *SIZE_LIMITS[1:])
        if options.get(name) != defaults(LearnOptions)[name]
    ]


def _why_nothing_grew(rows: Dataset, recipe: Recipe) -> str:
    if plain_tree(rows, max_depth=1).n_nodes == 1:
        return "no column tells any two rows apart"
    if given := _given(recipe.options):
        return f"no split is allowed by {' and '.join(given)}"
    return "no split gains more than chance would on these rows"
