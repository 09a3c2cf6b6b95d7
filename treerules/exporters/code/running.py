"""How `verify` runs generated code."""

from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any

from treerules.exporters.exporter import Output, RunResults, Verifier
from treerules.model.runtime.program import Program

# By the name of Python's function, its result for each row. An exception is given as its text.
Returned = dict[str, list[Any]]


def _printable(result: Any) -> Any:
    """Edited code may return anything."""
    return result if isinstance(result, str | Number | None) else repr(result)


def code_verifier(
    engine: str,
    suffixes: Sequence[str],
    write: Callable[[Program], str],
    run: Callable[[str, Any], Returned],
    *,
    is_default: bool = False,
) -> Verifier:
    """`run` takes source code and an Arrow table."""

    def outputs_of(program: Program, _: str, probes: Any, code: str | None, __: Any) -> RunResults:
        returned = run(write(program) if code is None else code, probes)
        outputs: dict[Output, Sequence[Any]] = {"prediction": returned["predict"]}
        outputs |= {name: returned[name] for name in ("rule", "reason") if name in returned}
        if (scores := returned.get("predict_proba")) is not None:
            for at, label in enumerate(program.target.labels):
                outputs[at] = [own.get(label) if isinstance(own, dict) else own for own in scores]
        outputs = {name: list(map(_printable, own)) for name, own in outputs.items()}
        return RunResults(engine, range(probes.num_rows), outputs)

    defaults, others = (engine,) if is_default else (), tuple(suffixes[1:])
    return Verifier(
        suffixes[0], (engine,), defaults, lambda _: engine, outputs_of, other_suffixes=others
    )
