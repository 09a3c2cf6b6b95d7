"""Seeded random rulesets, with every kind of feature and with awkward names."""

import math
import random
from dataclasses import replace

from treerules import Model
from treerules.model.conditions import Bound, Interval, OneOf
from treerules.model.features import Feature, Kind, Special, Target
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset

NAMES = [
    *("age", "Mixed Case", "select", "rule", "prediction", "if", "class", "date", "inf", "user"),
    *("it's", 'say "hi"', "back`tick", "back\\slash", "100%", "a.b", "${env:HOME}", "1st", "row"),
    *("收入", "आय", "ﬁ", "line\nbreak", "-- x", "/* y */", "{{ z }}", "[w]", "float", "t", "# no"),
]
TEXTS = [
    *("a", "A", "a ", "b", "", "é", "e", "😀", "😁", "晴", "it's", 'q"q', "x\\", "\\n", "%s", ":p"),
    *("${x}", "{% raw %}", "*/", "--", "NULL", "missing", "other", "two\nlines", "\r", "\u202eabc"),
]
NUMBERS = [0.0, 0.1, 0.3, -0.5, 1.0, 6.0, 0.30000000000000004, 31000.0, 2.0**53, 1e22, -1e-7]
EXTREME_NUMBERS = [5e-324, 1e-300, 1.7976931348623157e308, math.inf, -math.inf]
DAYS = [-3653.0, 0.0, 19753.0, 19754.0, 19782.0]
MOMENTS = [-1e12, 0.0, 1706659200e6, 1706702400e6, 1706702400.5e6, 1706702460e6 + 1]
MISSING, OTHER = Special.MISSING, Special.OTHER


def random_feature(rng, name, small):
    kind = rng.choice([Kind.NUMBER] * 3 + [Kind.CATEGORY] * 3 + list(Kind))
    if kind is Kind.BOOLEAN:
        return Feature(name, kind, missing_as=rng.choice([None, True, False])), []
    if kind is Kind.CATEGORY:
        pool = rng.sample(TEXTS if rng.random() < 0.8 else [0, 1, -7, 2**60, 42, 9], 6)
        categories = tuple(pool[: rng.randint(2, 3 if small else 5)])
        spelled = (
            ((pool[5], categories[0]),) if isinstance(pool[5], str) and rng.random() < 0.4 else ()
        )
        missing_as = rng.choice([None, None, categories[-1]])
        other_as = rng.choice([None, None, MISSING, categories[0]])
        return Feature(name, kind, categories, spelled, missing_as, other_as), []
    pool = {Kind.DATE: DAYS, Kind.TIMESTAMP: MOMENTS}.get(kind)
    pool = pool or [*NUMBERS, rng.uniform(-9, 9), rng.uniform(0, 1e6), rng.choice(EXTREME_NUMBERS)]
    edges = sorted(rng.sample(pool, 2 if small else 4))
    utc = kind is Kind.TIMESTAMP and rng.random() < 0.5
    feature = Feature(name, kind, missing_as=rng.choice([None, None, edges[0]]), utc=utc)
    # Each edge as the upper end of what lies below it.
    return feature, [
        Bound(edge, (math.isinf(edge) and edge < 0) or (rng.random() < 0.6 and edge < 1e308))
        for edge in edges
    ]


def _atoms(feature, edges):
    present = list(range(len(edges) + 1)) if feature.is_ordered else list(feature.categories)
    return present + [OTHER] * feature.keeps_other + [MISSING] * feature.keeps_missing


def _condition(rng, feature, edges, atoms):
    plain, missing = [a for a in atoms if not isinstance(a, Special)], MISSING in atoms
    if not feature.is_ordered:
        return OneOf(feature.name, frozenset(plain), OTHER in atoms, missing, rng.random() < 0.4)
    if not plain:
        return Interval(feature.name, accepts_missing=missing, accepts_present=False)
    below = edges[plain[0] - 1] if plain[0] else None
    high = edges[plain[-1]] if plain[-1] < len(edges) else None
    return Interval(feature.name, below and Bound(below.position, not below.closed), high, missing)


def _halves(rng, feature, atoms):
    if feature.is_ordered:
        plain = [atom for atom in atoms if atom is not MISSING]
        cut = rng.randint(1, len(plain) - (MISSING not in atoms))
        halves = [plain[:cut], plain[cut:]]
        if MISSING in atoms:
            halves[rng.randint(not halves[1], 1)].append(MISSING)
        return halves
    shuffled, cut = rng.sample(atoms, len(atoms)), rng.randint(1, len(atoms) - 1)
    return shuffled[:cut], shuffled[cut:]


def _divide(rng, features, whole, n_boxes):
    boxes = [whole]
    for _ in range(n_boxes - 1):
        box = boxes.pop(rng.randrange(len(boxes)))
        wide = [f for f in features if len(box[f.name]) > 1]
        ordered = [f for f in wide if f.is_ordered and len(box[f.name]) > 3]
        if len(ordered) > 1 and rng.random() < 0.3:
            # A pinwheel, which no tree can make.
            (a, (x0, x1, *x2)), (b, (y0, y1, *y2)) = ((f.name, box[f.name]) for f in ordered[:2])
            parts = [
                ([x0, x1], [y0]),
                (x2, [y0, y1]),
                ([x1, *x2], y2),
                ([x0], [y1, *y2]),
                ([x1], [y1]),
            ]
            boxes += [box | {a: xs, b: ys} for xs, ys in parts]
        elif wide:
            feature = rng.choice(wide)
            boxes += [
                box | {feature.name: half} for half in _halves(rng, feature, box[feature.name])
            ]
        else:
            boxes.append(box)
    return boxes


def random_ruleset(seed, *, small=False, names=NAMES, labels=None, features_seed=None):
    """Sound. With `small`, few enough telling rows to list them all."""
    rng = random.Random(seed if features_seed is None else features_seed)
    drawn = [random_feature(rng, name, small) for name in rng.sample(names, 3 if small else 6)]
    features, edges = [f for f, _ in drawn], {f.name: own for f, own in drawn}
    if labels is None:
        labels = rng.choice(
            [tuple(rng.sample(TEXTS, 3)), ("no", "yes"), (3, 1, 2), (False, True), ()]
        )
    rng = random.Random(seed)
    whole, has_counts = {f.name: _atoms(f, edges[f.name]) for f in features}, rng.random() < 0.5
    rules = []
    for at, box in enumerate(_divide(rng, features, whole, rng.randint(2, 9 if small else 25))):
        narrowed = [
            f for f in rng.sample(features, len(features)) if len(box[f.name]) < len(whole[f.name])
        ]
        conditions = tuple(_condition(rng, f, edges[f.name], box[f.name]) for f in narrowed)
        outcome = rng.choice(labels or [0.1, -2.0, 1e24, 0.30000000000000004])
        counts = tuple(rng.choice([0.0, 1.0]) + 2 * (label == outcome) for label in labels or [0])
        name = f"r{at}{rng.choice(['', '', '', *NAMES])}"
        rules.append(Rule(name, conditions, outcome, counts if has_counts else None))
    if rng.random() < 0.3:
        default = replace(rules.pop(), conditions=(), is_otherwise=True)
        rules = [*(rule for rule in rules if rule.outcome != default.outcome), default]
    return Ruleset(Target(rng.choice(names), labels), tuple(features), tuple(rules))


def model_of(ruleset):
    return Model(RuleModel.of(ruleset))


def ladder(n_rules):
    """Rule i holds where feature i is the first that is positive: as deep as a model can be."""
    features = tuple(Feature(f"x{at}", Kind.NUMBER, missing_as=0.0) for at in range(n_rules - 1))
    low = [Interval(f.name, high=Bound(0.0, True)) for f in features]
    high = [(Interval(f.name, low=Bound(0.0, False)),) for f in features] + [()]
    rules = (Rule(f"r{at}", (*low[:at], *high[at]), float(at)) for at in range(n_rules))
    return Ruleset(Target("y"), features, tuple(rules))


def ordered_ruleset(seed, *, small=False, **options):
    """Sound: overlapping ordered rules, and then exclusive ones, `otherwise` or nothing."""
    options = {"features_seed": seed} | options
    base, rng, pool = random_ruleset(seed, small=small, **options), random.Random(seed), []
    for other in (1000, 2000, 3000):
        pool += random_ruleset(seed + other, small=small, **options).rules
    ordered = [
        replace(rule, conditions=rule.conditions[: rng.randint(1, 3)], is_otherwise=False)
        for rule in rng.sample(pool, min(len(pool), rng.randint(1, 7)))
    ]
    ordered = [rule for rule in ordered if rule.conditions or rng.random() < 0.3]
    rest = list(base.rules)
    if seed % 4 == 0:
        rest = [replace(rest[0], conditions=(), is_otherwise=True)]
    elif seed % 4 == 1:
        # What is moved up leaves a gap, and a copy left behind overlaps, but both are hidden.
        moved = [rule for rule in rest if not rule.is_otherwise][: rng.choice([1, 2, 99])]
        rest = [rule for rule in rest if rule not in moved]
        rest = [
            replace(rule, name=f"{name}{rule.name}") for name in "ab" for rule in moved[1:2]
        ] + rest
        ordered += moved
    ordered = [replace(r, name=f"o{at}{r.name}", is_ordered=True) for at, r in enumerate(ordered)]
    return replace(base, rules=(*ordered, *rest))


def either_ruleset(seed, **options):
    """Seeds from 1000 have ordered rules."""
    return (
        ordered_ruleset(seed - 1000, **options) if seed >= 1000 else random_ruleset(seed, **options)
    )


def both_forms(n_seeds):
    return [*range(n_seeds), *range(1000, 1000 + n_seeds)]


def as_strategy(ruleset, seed):
    """Its labels become actions on another target, and some rules get reasons or lose counts."""
    rng, labels = random.Random(seed), ("bad", "good")
    target = Target("outcome", labels, event="bad", actions=ruleset.target.labels)
    rules = tuple(
        replace(
            rule,
            counts=rng.choice([None, (0.0, 0.0), (1.0, 3.0), (1.0, 3.0), (2.0, 1.0)]),
            because=rng.choice([None, *(f"As {text}" for text in rng.sample(TEXTS, 2))]),
        )
        for rule in ruleset.rules
    )
    return replace(ruleset, target=target, rules=(replace(rules[0], because="First"), *rules[1:]))
