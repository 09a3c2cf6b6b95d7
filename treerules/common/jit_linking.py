"""Lets kernels call helpers that are never made into machine code of their own.

numba would optimise and assemble each helper, and then again inside each caller up the chain.
Here that is done once, for the kernel, so that helpers can be inlined at little cost in time.
"""

from functools import cache
from typing import Any

from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.types.misc import VarArg, unliteral
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _ForLinking(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register_helper(function: Any, is_inlined: bool) -> None:
    @cache
    def lowered(arguments: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.forceinline, flags.nrt = "numpy", is_inlined, False
        library = _ForLinking(target.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            return lowered(tuple(map(unliteral, arguments))).signature

    @lower_builtin(function, VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own = lowered(signature.args)
        context.add_linking_libs([own.library])
        return context.call_internal(builder, own.fndesc, signature, arguments)
