"""Finds the inputs whose NULLs quietly get what the ELSE gives."""

from sqlglot import exp

from treerules.common.wording import first_few
from treerules.importers.sql.domains import uses_by_name
from treerules.importers.sql.logic import Comparison, comparisons_in
from treerules.model.language.spelling import spell_name, spell_value
from treerules.review.sql_audit.choices import COMPUTED
from treerules.review.sql_audit.findings import SqlFinding
from treerules.review.sql_audit.ground import Ground, Setting

MAX_NAMED = 5
_NOES = ("0", "false", "n", "no", "")


def null_into_else(ground: Ground, setting: Setting) -> SqlFinding | None:
    choice = setting.choice
    if choice.otherwise is COMPUTED or choice.catches_strays:
        return None
    formulas = (ground.formulas[when] for when in choice.whens)
    found = {}
    for name, uses in uses_by_name(c for own in formulas for c in comparisons_in(own)).items():
        # A function may never give NULL.
        may_be_null = not ground.inputs.nodes[name].find(exp.Func, exp.Predicate, exp.Query)
        is_flag = str(choice.otherwise).lower() in _NOES and all(map(_is_match, uses))
        if may_be_null and not is_flag and not any(map(_speaks_of_null, uses)):
            at = ground.space.index[name]
            axis = ground.space.axes[at]
            free = ground.left_over(setting, {at: axis.missing})
            # An ELSE that gets nothing but NULLs is meant for them.
            if free is not None and ground.left_over(setting, {}) is not None:
                found[name] = free
        if len(found) > MAX_NAMED:
            break
    if not found:
        return None
    names = first_few(list(map(spell_name, found)), MAX_NAMED)
    problem = f"a NULL in {names} can get the ELSE's {spell_value(choice.otherwise)}"
    row = ground.example(next(iter(found.values())))
    return SqlFinding("null_into_else", problem, choice.last_line, row)


def _is_match(use: Comparison) -> bool:
    return use.operator == "in" or use.values == (False,)


def _speaks_of_null(use: Comparison) -> bool:
    return use.on_null or not use.values or use.operand.fallback is not None
