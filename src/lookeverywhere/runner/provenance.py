"""What a result came from, and how one run differs from another."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.version import __version__

# More of these extend a run instead of making another.
EXTENDABLE_OPTIONS = ("toys", "repeats", "bootstrap")


@dataclass(frozen=True)
class Provenance:
    verb: str
    options: dict[str, Any]  # JSON values: all that the numbers depend on, besides seed and inputs
    seed: int
    input_hashes: dict[str, str]  # SHA-256 of the numbers used, by the input's role
    versions: dict[str, str]

    @classmethod
    def record(
        cls, verb: str, options: Mapping[str, Any], seed: int, inputs: Mapping[str, Iterable[Array]]
    ) -> "Provenance":
        hashes = {role: _hash(arrays) for role, arrays in inputs.items()}
        return cls(verb, as_json(options), seed, hashes, dict(software_versions()))

    def differences_from(self, earlier: "Provenance") -> list[str]:
        """Why this is not `earlier` again or an extension of it, in words. Empty if it is."""
        if self.verb != earlier.verb:
            return [f"it was `{earlier.verb}`, not `{self.verb}`"]
        found = [
            f"the {role} input differs"
            for role in {**earlier.input_hashes, **self.input_hashes}
            if self.input_hashes.get(role) != earlier.input_hashes.get(role)
        ]
        before, after = ({**run.options, "seed": run.seed} for run in (earlier, self))
        for name in {**before, **after}:
            old, new = before.get(name), after.get(name)
            extends = name in EXTENDABLE_OPTIONS and old and new and new > old
            if old != new and not extends:
                found.append(f"{name} was {old}, not {new}")
        return found


def as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [as_json(item) for item in value] if isinstance(value, list | tuple) else value


def _hash(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@cache
def software_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "numba")}
    return {"lookeverywhere": __version__, "python": platform.python_version(), **libraries}


def other_releases(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    """The packages whose two versions could give different toys. A library's patch cannot."""

    def release(name: str, versions: Mapping[str, str]) -> list[str]:
        return versions.get(name, "").split(".")[: None if name == "lookeverywhere" else 2]

    return [name for name in theirs if release(name, ours) != release(name, theirs)]
