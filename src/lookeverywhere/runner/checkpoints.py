"""Finished toys on disk: one file per series, which only ever grows at its end.

A file starts with a line of JSON that says which run it belongs to. Records follow, each the
length and the CRC-32 of its content, then the content, all little-endian: as 64-bit integers the
index of its first toy, the number of axes and the shape, and then the values as 64-bit floats.
A crash can only tear the last record, which fails its checksum and is computed again.
"""

import json
import os
import re
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.runner.provenance import EXTENDABLE_OPTIONS, Provenance, other_releases

FORMAT_VERSION = 1
SYNC_SECONDS = 10.0  # what a power cut can lose; a killed process loses nothing that it wrote
_FRAME = struct.Struct("<QI")


@dataclass(frozen=True)
class Header:
    provenance: Provenance
    # The saved result that `overwrite` allowed this run to replace. That holds when it resumes.
    replaces: Provenance | None

    def differences_from(self, earlier: "Header") -> list[str]:
        """Why the toys of `earlier` may not be this run's. Their number is no reason."""
        new, old = (_without_counts(header.provenance) for header in (self, earlier))
        return new.differences_from(old) + [
            f"{name} was version {old.versions[name]}, not {new.versions.get(name)}"
            for name in other_releases(new.versions, old.versions)
        ]


def _without_counts(provenance: Provenance) -> Provenance:
    options = provenance.options
    return replace(
        provenance, options={k: options[k] for k in options if k not in EXTENDABLE_OPTIONS}
    )


def _files(out: Path) -> list[Path]:
    return sorted(out.glob("checkpoints/*.toys"))


def read_headers(out: Path) -> list[Header]:
    return [header for path in _files(out) if (header := _read_header(path))]


def _read_header(path: Path) -> Header | None:
    with _explained("read", path), path.open("rb") as file:
        line = file.readline()
    if not line.endswith(b"\n"):
        return None  # cut off before its first toy
    try:
        document = json.loads(line)
        if document["format_version"] <= FORMAT_VERSION:
            replaces = document["replaces"] and Provenance(**document["replaces"])
            return Header(Provenance(**document["provenance"]), replaces)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and run the command again.") from error
    raise InputError(f"{path} was saved by a newer lookeverywhere. Upgrade to go on with it.")


class Checkpoints:
    """The checkpoints of one run. The caller has locked `out` and checked the headers."""

    def __init__(self, out: Path, header: Header, *, overwrite: bool) -> None:
        self.out = out
        self.header = header
        self._superseded = _files(out) if overwrite else []
        self._names: set[str] = set()

    @property
    def hold_toys(self) -> bool:
        return _files(self.out) != self._superseded

    def open(self, name: str) -> "Checkpoint":
        if name in self._names:
            raise ValueError(
                f"Two series of toys are called {name!r}, and would share their values."
            )
        self._names.add(name)
        words = re.sub("[^a-z0-9]+", "-", name.lower())[:60]
        path = self.out / "checkpoints" / f"{words}-{zlib.crc32(name.encode()):08x}.toys"
        resumes = path.exists() and path not in self._superseded and _read_header(path) is not None
        return Checkpoint(self, path, resumes)

    def drop_superseded(self) -> None:
        """Called only once there is something new, so that a mistyped command destroys nothing."""
        while self._superseded:
            path = self._superseded.pop()
            with _explained("delete", path):
                path.unlink()


class Checkpoint:
    """The file of one series. Read `saved` to its end before the first `append`."""

    def __init__(self, folder: Checkpoints, path: Path, resumes: bool) -> None:
        self._folder = folder
        self._path = path
        self._resumes = resumes
        self._file: BinaryIO | None = None
        self._synced = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            with _explained("write", self._path):
                self._file.close()

    def saved(self) -> Iterator[tuple[int, Floats]]:
        """The first index and the values of each whole record. Cuts off what follows the last."""
        if not self._resumes:
            return
        with _explained("read", self._path), self._path.open("r+b") as file:
            size = os.fstat(file.fileno()).st_size
            whole = len(file.readline())
            while len(frame := file.read(_FRAME.size)) == _FRAME.size:
                length, checksum = _FRAME.unpack(frame)
                content = file.read(length) if length <= size - file.tell() else b""
                if not content or zlib.crc32(content) != checksum:
                    break
                whole += _FRAME.size + length
                start, axes = struct.unpack_from("<2q", content)
                shape = struct.unpack_from(f"<{axes}q", content, 16)
                yield start, np.frombuffer(content, "<f8", offset=16 + 8 * axes).reshape(shape)
            file.truncate(whole)

    def append(self, start: int, values: Floats) -> None:
        place = struct.pack(f"<{2 + values.ndim}q", start, values.ndim, *values.shape)
        content = place + values.astype("<f8", copy=False).tobytes()
        with _explained("write", self._path):
            self._file = self._file or self._open()
            self._file.write(_FRAME.pack(len(content), zlib.crc32(content)) + content)
            self._file.flush()
            if time.monotonic() - self._synced > SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def _open(self) -> BinaryIO:
        if not self._resumes:
            self._folder.drop_superseded()
            header = {"format_version": FORMAT_VERSION, **asdict(self._folder.header)}
            with atomic_write(self._path) as file:
                file.write(json.dumps(header).encode() + b"\n")
        return self._path.open("ab")


@contextmanager
def _explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot {action} {path}: {error.strerror}. "
            "Once that is put right, the same command goes on from the toys saved so far."
        ) from error
