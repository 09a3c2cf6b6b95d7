"""How the headers of two files differ."""

from collections.abc import Iterator

from treerules.model.language.spelling import spell_declaration, spell_name, spell_value
from treerules.model.language.writer import spell_policy
from treerules.model.rule_model import Header


def header_changes(old: Header, new: Header) -> Iterator[str]:
    def statements(header: Header) -> dict[str, str]:
        target = header.target
        labels = ", ".join(map(spell_value, target.labels)) or "number"
        return (
            {"target": f"{spell_name(target.name)}: {labels}"}
            | {
                name: str(value)
                for name, value in (
                    ("class weights", target.class_weights),
                    ("costs", target.costs),
                    ("event", target.event is not None and spell_value(target.event)),
                    ("actions", ", ".join(map(spell_value, target.actions))),
                )
                if value
            }
            | {f"feature {spell_name(f.name)}": spell_declaration(f) for f in header.features}
            | {
                f"policy {spell_name(p.name)}": spell_policy(p, header.feature_named)
                for p in header.policies
            }
        )

    before, after = statements(old), statements(new)
    for subject in before | after:
        if subject not in after:
            yield f"{subject} is gone"
        elif subject not in before:
            yield f"{subject} is new: {after[subject]}"
        elif before[subject] != after[subject]:
            yield f"{subject} was {before[subject]}; it is now {after[subject]}"
