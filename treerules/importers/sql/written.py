"""Finds each CASE among a script's tokens, whatever the statement around it is."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from treerules.data.sql.scripts import Script


class Arm(NamedTuple):
    """The place of a WHEN or an ELSE, and the tokens of its parts. An ELSE has no `test`."""

    at: int
    test: range | None
    result: range


@dataclass
class WrittenCase:
    """`marks` are the places of its own keywords, from CASE on."""

    marks: list[int]
    words: list[str] = field(default_factory=lambda: ["CASE"])

    @property
    def span(self) -> range:
        return range(self.marks[0], self.marks[-1] + 1)

    @property
    def subject(self) -> range:
        """What each WHEN is compared with, if anything."""
        return range(self.marks[0] + 1, self.marks[1])

    @property
    def is_well_formed(self) -> bool:
        ending = ["ELSE", "END"] if "ELSE" in self.words else ["END"]
        expected = ["CASE", *["WHEN", "THEN"] * self.words.count("WHEN"), *ending]
        return self.words == expected and all(b > a + 1 for a, b in pairwise(self.marks[1:]))

    def arms(self) -> list[Arm]:
        parts = [range(one + 1, other) for one, other in pairwise(self.marks)]
        return [
            Arm(self.marks[k], parts[k], parts[k + 1])
            if word == "WHEN"
            else Arm(self.marks[k], None, parts[k])
            for k, word in enumerate(self.words)
            if word in ("WHEN", "ELSE")
        ]


def needs_jinja(script: Script, case: WrittenCase) -> bool:
    # One that seems to lack its END may get it from a macro.
    stop = case.span.stop if case.words[-1] == "END" else len(script.tokens)
    return script.first_jinja(range(case.span.start, stop)) is not None


def written_cases(script: Script) -> list[WrittenCase]:
    """In order, those within others too. The CASE statements of procedures are left out."""
    found: list[WrittenCase] = []
    unfinished: list[WrittenCase] = []
    opened: list[WrittenCase] = []
    previous = ""
    for at, token in enumerate(script.tokens):
        word = token.token_type.name
        if word == "SEMICOLON":
            unfinished += opened
            opened.clear()
        elif previous == "DOT":
            word = "VAR"
        elif word == "CASE" and previous == "END":
            if unfinished:
                unfinished.pop().words.clear()
        elif word == "CASE":
            opened.append(WrittenCase([at]))
            found.append(opened[-1])
        elif opened and word in ("WHEN", "THEN", "ELSE", "END"):
            opened[-1].marks.append(at)
            opened[-1].words.append(word)
            if word == "END":
                opened.pop()
        previous = word
    return [case for case in found if "WHEN" in case.words]
