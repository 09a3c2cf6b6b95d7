"""numba's disk cache, made to survive files that are damaged or cannot be written."""

import logging
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache


@cache
def announce_compiling() -> None:
    logging.getLogger("treerules").warning(
        "treerules: compiling for this machine; this takes some seconds, once"
    )


class ForgivingCache(FunctionCache):  # type: ignore[misc]
    """The cache only saves time, so any failure in it means compiling again."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            # Saving reads the index first, so a damaged one must go.
            with suppress(OSError):
                self.flush()
            found = None
        # A save that failed halfway leaves the index pointing at the code for other types.
        if found and found.signature.args == signature:
            return found
        announce_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)
