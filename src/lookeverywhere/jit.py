"""The one decorator of the hot loops: Numba, with a cache that can only ever cost time.

Numba's own cache notices a change only in the file of the function that Python calls, so after an
upgrade it can run the earlier version's machine code. It also raises errors if its folder is
read-only or full, or if a file in it is damaged.
"""

import hashlib
import pickle
import re
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

from lookeverywhere.version import __version__

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from lookeverywhere([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(function: Any = None, **options: Any) -> Any:
    """Like `numba.njit` with `nogil` and `cache` on. Use it bare, or with Numba's other options."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = numba.njit(function, nogil=True, **options)  # noqa: TID251
    with suppress(RuntimeError):  # no folder can be written, so each process compiles
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(caching.FunctionCache):
    """Numba chooses the folder and serialises the code. We keep the files."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = _stamp(Path(function.__code__.co_filename))
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base), stamp)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, code)


class _Files:
    """One file for each signature and processor, with no index that could get out of step.

    A file starts with a checksum over the source, the key and the code. So code that is stale,
    damaged or half written is never loaded.
    """

    def __init__(self, stem: Path, stamp: bytes) -> None:
        self._stem, self._stamp = stem, stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError), self._path(key).open("rb") as file:
            checksum, content = file.read(32), file.read()
            if checksum == self._checksum(key, content):
                return pickle.loads(content)
        return None

    def save(self, key: Any, code: Any) -> None:
        content = serialize.dumps(code)
        self._path(key).write_bytes(self._checksum(key, content) + content)

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _checksum(self, key: Any, content: bytes) -> bytes:
        return hashlib.sha256(self._stamp + repr(key).encode() + content).digest()


@cache
def _stamp(source: Path) -> bytes:
    """A hash of the versions, of `source`, and of our files that it imports, directly or not."""
    digest = hashlib.sha256(f"{__version__} {numba.__version__} {np.__version__}".encode())
    files = [source]
    for file in files:
        text = file.read_text("utf-8")
        digest.update(text.encode())
        for module, names in _IMPORT.findall(text):
            place = _PACKAGE.joinpath(*module.split("."))
            for each in (place, *(place / name for name in re.findall(r"\w+", names))):
                if (imported := each.with_suffix(".py")) not in files and imported.exists():
                    files.append(imported)
    return digest.digest()


@compiled
def _nothing(_array: Any) -> None:
    pass


# Numba sets itself up on its first call, and can crash if two threads make that call together.
_nothing(np.zeros(1))
