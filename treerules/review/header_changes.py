"""How the headers of two files differ."""

from collections.abc import Iterator

from treerules.model.language.spelling import spell_declaration, spell_name, spell_value
from treerules.model.language.writer import spell_policy
from treerules.model.rules import Ruleset


def header_changes(old: Ruleset, new: Ruleset) -> Iterator[str]:
    def header(ruleset: Ruleset) -> dict[str, str]:
        target = ruleset.target
        labels = ", ".join(map(spell_value, target.labels)) or "number"
        return (
            {"target": f"{spell_name(target.name)}: {labels}"}
            | {
                name: str(value)
                for name, value in (
                    ("class weights", target.class_weights),
                    ("costs", target.costs),
                )
                if value
            }
            | {f"feature {spell_name(f.name)}": spell_declaration(f) for f in ruleset.features}
            | {
                f"policy {spell_name(p.name)}": spell_policy(p, ruleset.feature_named)
                for p in ruleset.policies
            }
        )

    before, after = header(old), header(new)
    for subject in before | after:
        if subject not in after:
            yield f"{subject} is gone"
        elif subject not in before:
            yield f"{subject} is new: {after[subject]}"
        elif before[subject] != after[subject]:
            yield f"{subject} was {before[subject]}; it is now {after[subject]}"
