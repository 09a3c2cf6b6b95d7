"""What `learn` asks of the file that it starts from, before and after."""

from treerules.api.model import Model
from treerules.common.errors import RuleFileError, TreerulesError
from treerules.common.names import names_match
from treerules.data.options import Selection
from treerules.data.table import Table
from treerules.data.training import names_of
from treerules.model.algebra.coverage import Coverage
from treerules.model.language.spelling import spell_row
from treerules.model.policies import UnusedPolicy
from treerules.model.rule_model import RuleModel


def selection_beside(
    start: RuleModel, table: Table, given: Selection
) -> tuple[Selection, list[str]]:
    """How to read the columns that the file lacks, and which of its own not to learn from."""
    from treerules.review.soundness import require_sound

    ruleset = start.only_ruleset("learning from a start")
    if not ruleset.to_learn:
        raise TreerulesError(
            f"{ruleset.path} has nothing to learn; write 'learn' as the outcome of each rule to "
            "grow, as in: otherwise: learn"
        )
    require_sound(Coverage.of(ruleset))
    unused = [policy.feature for policy in ruleset.policies if isinstance(policy, UnusedPolicy)]
    barred = [name for name in table.names if any(names_match(name, own) for own in unused)]
    barred += names_of(table, given["ignore"])
    chosen = table.names if given["features"] is None else names_of(table, given["features"])
    columns = {name: table.find(name) for name in ruleset.feature_named}
    reserved = [name for name, own in columns.items() if own in barred or own not in chosen]
    selection = given | {
        "ignore": [*barred, *filter(None, columns.values())],
        "task": "regression" if start.target.is_number else "classification",
    }
    return selection, reserved


def require_kept_policies(model: Model) -> None:
    for finding in model.check().findings:
        if finding.severity == "error":
            example = f"for example: {spell_row(finding.row)}\n  " if finding.row else ""
            raise RuleFileError(
                f"{model.ruleset.path}:{finding.line}:{finding.column}: once the rules are "
                f"learned, {finding.message}\n  {example}settle those rows with a rule of your own "
                "under 'in order:', or change the policy"
            )
