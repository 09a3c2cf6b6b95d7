"""Tokens to names and values."""

import json
import math
import re
from collections.abc import Collection
from datetime import date, datetime

from lark import Token

from treerules.common.errors import did_you_mean
from treerules.common.wording import first_few
from treerules.model.features import EXTENT, Category, Feature, Kind, position_of
from treerules.model.language.spelling import spell_value


class Mistake(Exception):
    """A fault at a token. The parser adds the file's name."""

    def __init__(self, token: Token, message: str) -> None:
        super().__init__(f"{token.line}:{token.column}: {message}")


def require_format_2(token: Token, version: int) -> None:
    if version < 2:
        raise Mistake(token, "this needs format 2; start the file with 'treerules 2'")


def text_of(token: Token) -> str:
    """A bare name, or the contents of quotes or backticks."""
    if token.type == "NAME":
        return str(token)
    body = token[1:-1]
    if "\\" not in body:
        return body
    body = re.sub(r'\\.|"', lambda m: {"\\`": "`", '"': '\\"'}.get(m[0], m[0]), body)
    try:
        text: str = json.loads(f'"{body}"', strict=False)
        text.encode()
    except ValueError:
        raise Mistake(token, f"{token} has a bad escape; write \\\\ for a backslash") from None
    return text


def number_of(token: Token) -> float:
    if token.type != "NUMBER":
        raise Mistake(token, f"expected a number, without quotes, but found {token}")
    number = float(token)
    if math.isinf(number) and token[-1].isdigit():
        raise Mistake(token, f"{token[:30]} is too large for a number; write inf if you mean that")
    return number + 0.0


def category_of(token: Token) -> Category:
    if token.type == "TEXT":
        return text_of(token)
    if token.type == "BOOLEAN":
        return token.lower() == "true"
    if re.fullmatch(r"[+-]?[0-9]{1,19}", token) and -(2**63) <= int(token) < 2**63:
        return int(token)
    raise Mistake(token, f'expected text, a 64-bit integer, true or false; write "{token[:30]}"')


def declared_category(token: Token, declared: Collection[Category], what: str) -> Category:
    category = category_of(token)
    # The types must agree as well, because 1 == True.
    if category in declared and type(category) is type(next(iter(declared))):
        return category
    listed = first_few(list(map(spell_value, declared)), 12)
    remedy = did_you_mean(category, declared) or f"; the header declares {listed or 'none'}"
    raise Mistake(token, f"unknown {what} {token}{remedy}")


def category_in(feature: Feature, token: Token) -> Category:
    """Any listed spelling stands for the declared one."""
    spelled = declared_category(token, feature.codes, f"{feature.name!r} category")
    return feature.categories[feature.codes[spelled]]


def position_in(feature: Feature, token: Token) -> float:
    if token.type != feature.kind.name:
        example = {
            Kind.NUMBER: "12.5, without quotes",
            Kind.DATE: 'date "2024-01-31"',
            Kind.TIMESTAMP: 'timestamp "2024-01-31 12:00:00"',
        }[feature.kind]
        raise Mistake(token, f"{feature.name!r} is a {feature.kind}; write a value like {example}")
    if feature.kind is Kind.NUMBER:
        return number_of(token)
    try:
        parse = date.fromisoformat if feature.kind is Kind.DATE else datetime.fromisoformat
        moment = parse(token.split('"')[1])
    except ValueError:
        raise Mistake(token, f"{token} is not valid; write year-month-day, as 2024-01-31") from None
    if isinstance(moment, datetime):
        if bool(moment.tzinfo) != feature.utc:
            remedy = "end the value with Z" if feature.utc else "drop the zone, or declare it utc"
            zone = "in UTC" if feature.utc else "without a time zone"
            raise Mistake(token, f"{feature.name!r} is a timestamp {zone}; {remedy}")
        if abs(position_of(moment)) >= EXTENT[Kind.TIMESTAMP][1]:
            raise Mistake(token, "a timestamp in a rule must lie between the years 1685 and 2254")
    return position_of(moment)
