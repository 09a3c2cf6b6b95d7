"""The names that a Java class, its package and its fields may have."""

import re
from collections.abc import Sequence

from treerules.common.errors import ArgumentError
from treerules.exporters.code.identifiers import Namespace, camel_case
from treerules.model.features import Feature

_KEYWORDS = """
    _ abstract assert boolean break byte case catch char class const continue default do double else
    enum extends false final finally float for goto if implements import instanceof int interface
    long native new null package private protected public return short static strictfp super switch
    synchronized this throw throws transient true try void volatile while
"""
_IMPORTS = {
    "java.math": "BigDecimal",
    "java.time": "Instant LocalDate LocalDateTime OffsetDateTime ZoneOffset ZonedDateTime",
    "java.time.format": "DateTimeFormatter DateTimeParseException",
    "java.time.temporal": "TemporalAccessor",
    "java.util": "Arrays Collections Date HashSet LinkedHashMap List Locale Map Objects Set",
    "java.util.regex": "Pattern",
}
_PACKAGE_OF = {name: package for package, names in _IMPORTS.items() for name in names.split()}
# Words that no class may be called, and the other classes that the file mentions.
_NOT_FOR_A_CLASS = re.compile(
    "permits|record|sealed|var|yield|ArithmeticException|Boolean|Byte|CharSequence|Decision|Double"
    "|Float|IllegalArgumentException|Integer|Long|Math|Number|Object|Part[0-9]+|Short|String"
    f"|UnsupportedOperationException|Values|{'|'.join(_PACKAGE_OF)}"
)
_COMMENT_OR_TEXT = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def field_names(features: Sequence[Feature]) -> dict[str, str]:
    namespace = Namespace(set(_KEYWORDS.split()))
    return {
        feature.name: namespace.claim(camel_case(feature.name, f"feature{at}"))
        for at, feature in enumerate(features, 1)
    }


def code_of(source: str) -> str:
    """Without its comments and texts."""
    return _COMMENT_OR_TEXT.sub(" ", source)


def imports_for(source: str) -> list[str]:
    mentioned = set(re.findall(r"\b[A-Z][a-z]\w+", code_of(source)))
    return sorted(f"{_PACKAGE_OF[name]}.{name}" for name in mentioned.intersection(_PACKAGE_OF))


def _is_identifier(name: str) -> bool:
    return name.isascii() and name.isidentifier() and name not in _KEYWORDS.split()


def require_valid(class_name: str, package: str | None) -> None:
    remedy = "name the class, and its file, something like CreditModel"
    if not _is_identifier(class_name):
        raise ArgumentError(f"{class_name!r} is not an ASCII name for a Java class; {remedy}")
    if _NOT_FOR_A_CLASS.fullmatch(class_name):
        raise ArgumentError(f"{class_name!r} has another meaning in the Java file; {remedy}")
    parts = package.split(".") if package else []
    # The JVM refuses to load a class from under `java`.
    if not all(map(_is_identifier, parts)) or parts[:1] == ["java"]:
        raise ArgumentError(f"package is {package!r} but must be a name like com.example.models")
