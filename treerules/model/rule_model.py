"""The model: a header, members and a link. It is all that a rule file says, and never changes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from treerules.common.errors import TreerulesError
from treerules.model.features import Feature, Label, Target
from treerules.model.links import Link
from treerules.model.policies import Policy
from treerules.model.rules import Ruleset
from treerules.model.source import NOWHERE, Source
from treerules.model.tree import Tree

FORMAT_VERSION = 2
# A header comment, which tells `diff` that there are no scores to compare.
READ_FROM_SQL = "# Read from SQL, which gives decisions but no scores."
# What a learned file says of its form, which a change of form makes untrue.
ORDER_IS_FREE = "# Exactly one rule fires on every row, so their order does not matter."
ORDER_MATTERS = "# The first rule that matches a row fires, so their order matters."
ABOUT_BRACKETS = "# The brackets after a rule"


@dataclass(frozen=True)
class Header:
    """`source` has the comments around the version line, and `text` the file that was read.

    `has_fresh_counts` says that the rules' rows were counted for the conditions as they stand. It
    spares working out a checksum until a file is written.
    """

    target: Target
    features: tuple[Feature, ...]
    policies: tuple[Policy, ...] = ()
    source: Source = field(default=NOWHERE, compare=False, repr=False)
    closing_comments: tuple[str, ...] = field(default=(), compare=False, repr=False)
    text: str = field(default="", compare=False, repr=False)
    has_fresh_counts: bool = field(default=False, compare=False, repr=False)

    @property
    def feature_named(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    def without_comment(self, opening: str) -> "Header":
        kept = tuple(own for own in self.source.comments_before if not own.startswith(opening))
        return replace(self, source=replace(self.source, comments_before=kept))


@dataclass(frozen=True)
class Member:
    """Rules of which one fires on every row. The only member of a plain model has no name.

    `body` may be a tree whose leaves are the rules, since spelling them out takes far longer than
    growing it. `grown` is the tree that the rules came from, for pictures.
    """

    body: Ruleset | Tree
    name: str | None = None
    label: Label | None = None
    source: Source = field(default=NOWHERE, compare=False, repr=False)
    grown: Tree | None = field(default=None, compare=False, repr=False)

    @cached_property
    def ruleset(self) -> Ruleset:
        return self.body.to_ruleset()[0] if isinstance(self.body, Tree) else self.body

    @property
    def is_tree(self) -> bool:
        return isinstance(self.body, Tree)

    @cached_property
    def binary_tree(self) -> Tree | None:
        """The body, if it is such a tree, which can be run as it is."""
        body = self.body
        return body if isinstance(body, Tree) and (body.splits.n_children <= 2).all() else None


@dataclass(frozen=True)
class RuleModel:
    header: Header
    members: tuple[Member, ...]
    link: Link = field(default_factory=Link)

    @classmethod
    def of(
        cls,
        body: Ruleset | Tree,
        comments: tuple[str, ...] = (),
        has_fresh_counts: bool = False,
        grown: Tree | None = None,
    ) -> "RuleModel":
        """A plain model, which has one member."""
        header = Header(
            body.target,
            body.features,
            body.policies,
            Source(comments_before=comments),
            has_fresh_counts=has_fresh_counts,
        )
        return cls(header, (Member(body, grown=grown),))

    @property
    def target(self) -> Target:
        return self.header.target

    @property
    def rulesets(self) -> list[Ruleset]:
        return [member.ruleset for member in self.members]

    @property
    def n_rules(self) -> int:
        return sum(len(ruleset.rules) for ruleset in self.rulesets)

    @property
    def is_one_binary_tree(self) -> bool:
        return not self.link.adds and self.members[0].binary_tree is not None

    def only_ruleset(self, purpose: str) -> Ruleset:
        """For work that needs one rule to answer for each row."""
        if self.link.adds:
            raise TreerulesError(
                f"{purpose} has no exact meaning for an ensemble, where many rules "
                "add up; `distill` makes one ruleset that imitates it"
            )
        return self.members[0].ruleset

    def with_ruleset(self, ruleset: Ruleset) -> "RuleModel":
        """A plain model with other rules."""
        header = replace(
            self.header, target=ruleset.target, features=ruleset.features, policies=ruleset.policies
        )
        return RuleModel(header, (replace(self.members[0], body=ruleset),))

    def spelled_out(self) -> "RuleModel":
        """Itself, unless it is one tree: then as its file would read, with names for the leaves."""
        if self.link.adds or not self.members[0].is_tree:
            return self
        return self.with_ruleset(self.members[0].ruleset)
