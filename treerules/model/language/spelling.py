"""How names, values and conditions are written in the rule language."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime

from treerules.model.conditions import Bound, Condition, Interval, OneOf
from treerules.model.features import Feature, Kind, Special, Value
from treerules.model.rules import Ruleset

_WORD = re.compile(r"[^\W\d][\w\u0300-\u1cff]*")
# The grammar would take most of these as names, but a reader might not.
_CONFUSING = re.compile(
    r"(always|and|false|if|in|inf|is|missing|not|or|other|otherwise|rule|then|true)\b",
    re.IGNORECASE,
)
_WRITTEN = {
    "point": "decimal point",
    "comma": "decimal comma",
    "dmy": "day first",
    "mdy": "month first",
}
# What a terminal would obey, or what would reorder the text around it.
_COMMANDS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _COMMANDS.sub(lambda found: _escape(found[0]), text)


def visible(text: str) -> str:
    """Escapes line breaks and invisible characters, so a reviewer sees all there is."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def text_width(text: str) -> int:
    """In columns of a terminal, where Chinese and Japanese characters take two."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF") - bool(unicodedata.combining(c)) for c in text
    )


def _escape(character: str) -> str:
    return "\\u007f" if character == "\x7f" else json.dumps(character)[1:-1]


def _quote(text: str, mark: str) -> str:
    return mark + visible(text.replace("\\", "\\\\").replace(mark, "\\" + mark)) + mark


def spell_name(name: str) -> str:
    bare = _WORD.fullmatch(name) and name.isprintable() and not _CONFUSING.match(name)
    return name if bare else _quote(name, "`")


def spell_number(number: float) -> str:
    """The shortest text that reads back as the same float64."""
    return repr(number + 0.0).removesuffix(".0")


def spell_value(value: Value | Special) -> str:
    if isinstance(value, str):
        return _quote(value, '"')
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return spell_number(value)
    if isinstance(value, datetime):
        return f'timestamp "{value.isoformat(" ").replace("+00:00", "Z")}"'
    if isinstance(value, date):
        return f'date "{value.isoformat()}"'
    if isinstance(value, Special):
        return value.value
    return "missing" if value is None else str(value)


def spell_numbers(numbers: Iterable[float]) -> str:
    return f"[{', '.join(map(spell_number, numbers))}]"


def spell_row(row: Mapping[str, Value]) -> str:
    facts = [
        f"{spell_name(name)} {'is' if value is None else '='} {spell_value(value)}"
        for name, value in row.items()
    ]
    return ", ".join(facts) or "any row"


def spell_declaration(feature: Feature) -> str:
    """What follows `feature NAME:`."""
    parts = [f"{feature.kind} utc" if feature.utc else str(feature.kind)]
    if feature.kind is Kind.CATEGORY:
        spelled = [[spell_value(category)] for category in feature.categories]
        for spelling, _ in feature.spellings:
            spelled[feature.codes[spelling]].append(spell_value(spelling))
        parts[0] += " {" + ", ".join(" | ".join(group) for group in spelled) + "}"
    if feature.written:
        parts.append(_WRITTEN[feature.written])
    if feature.missing_codes:
        codes = (feature.value_at(c) if isinstance(c, float) else c for c in feature.missing_codes)
        parts.append(f"missing if {{{', '.join(map(spell_value, codes))}}}")
    if feature.missing_as is not None:
        parts.append(f"missing as {spell_value(feature.stand_in)}")
    if feature.other_as is not None:
        parts.append(f"other as {spell_value(feature.other_as)}")
    return ", ".join(parts)


def spell_condition(condition: Condition, feature: Feature) -> str:
    name = spell_name(feature.name)
    if isinstance(condition, Interval):
        nothing = not condition.accepts_present
        everything = not (nothing or condition.low or condition.high)
    else:
        nothing = not (condition.categories or condition.accepts_other)
        everything = (
            len(condition.categories) == len(feature.categories)
            and condition.accepts_other == feature.keeps_other
        )
    if nothing and condition.accepts_missing:
        return f"{name} is missing"
    if everything and feature.keeps_missing:
        test = f"{name} is not missing"
    elif isinstance(condition, Interval):
        test = _spell_interval(name, condition, feature)
    else:
        test = _spell_set(name, condition, feature)
    return f"({test} or missing)" if condition.accepts_missing else test


def spell_conditions(conditions: Iterable[Condition], features: Mapping[str, Feature]) -> str:
    return " and ".join(spell_condition(c, features[c.feature]) for c in conditions) or "always"


def _spell_interval(name: str, interval: Interval, feature: Feature) -> str:
    def value(bound: Bound) -> str:
        return spell_value(feature.value_at(bound.position))

    low, high = interval.low, interval.high
    if not interval.accepts_present:
        return f"{name} is missing and {name} is not missing"
    if low and interval.is_point:
        return f"{name} = {value(low)}"
    if low and not high:
        return f"{name} {low.greater} {value(low)}"
    assert high is not None
    upper = f"{name} {high.less} {value(high)}"
    return f"{value(low)} {low.less} {upper}" if low else upper


def _spell_set(name: str, condition: OneOf, feature: Feature) -> str:
    listed = condition.categories
    if condition.negated:
        listed = frozenset(feature.categories) - listed
    values = [spell_value(category) for category in sorted(listed, key=feature.codes.__getitem__)]
    if feature.keeps_other and condition.accepts_other != condition.negated:
        values.append("other")
    elif len(values) == 1:
        return f"{name} {'!=' if condition.negated else '='} {values[0]}"
    return f"{name} {'not in' if condition.negated else 'in'} {{{', '.join(values)}}}"


def spelled_rules(ruleset: Ruleset) -> Iterator[list[str]]:
    """Each rule's conditions as text. One that rules share is spelled once."""
    features = ruleset.feature_named
    texts = {id(c): spell_condition(c, features[c.feature]) for c in ruleset.distinct_conditions}
    return (list(map(texts.__getitem__, map(id, rule.conditions))) for rule in ruleset.rules)
