"""The errors that users meet, and the checks of options that all verbs share."""

import math
from collections.abc import Collection
from importlib.util import find_spec
from numbers import Integral, Real


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""


class ToyError(RuntimeError):
    """A pseudo-experiment failed. Dropping it would bias the p-value, so the run stops."""


# How the system, the loader of libraries, `threading` and JAX report a lack of memory.
_OUT_OF_MEMORY = (
    "Cannot allocate memory",
    "failed to map segment",
    "can't start new thread",
    "RESOURCE_EXHAUSTED",
)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(text in str(error) for text in _OUT_OF_MEMORY)


_MODULES_OF_EXTRA = {"nn": ("jax", "optax"), "cluster": ("distributed",)}


def require_extra(extra: str, purpose: str) -> None:
    if not all(find_spec(module) for module in _MODULES_OF_EXTRA[extra]):
        raise InputError(
            f"{purpose} needs the '{extra}' extra. "
            f"In the lookeverywhere checkout, run: pip install '.[{extra}]'"
        )


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")


def check_count(option: str, value: object, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, Integral) and least <= int(value) <= (math.inf if most is None else most):
        return int(value)
    allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"{option} must be a whole number {allowed}, not {value!r}.")


def check_positive(option: str, value: object, *, or_zero: bool = False) -> float:
    if isinstance(value, Real) and (0 < float(value) < math.inf or (or_zero and value == 0)):
        return float(value)
    allowed = "0 or more" if or_zero else "above 0"
    raise InputError(f"{option} must be a finite number, {allowed}, not {value!r}.")


def refuse_options(context: str, **options: object) -> None:
    """Refuse each of `options` that was given, since ignoring it would mislead."""
    given = [name for name, value in options.items() if value is not None and value is not False]
    if given:
        verb, them = ("does", "it") if len(given) == 1 else ("do", "them")
        raise InputError(f"{', '.join(given)} {verb} not apply to {context}. Leave {them} out.")
