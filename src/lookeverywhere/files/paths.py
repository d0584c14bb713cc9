"""Finds the files that paths, globs and folders stand for."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from lookeverywhere.errors import InputError
from lookeverywhere.files.table import listing

# What counts as data in a folder. CRAB and Rucio add numbers to a name, as in events.root.1.
_DATA_NAME = re.compile(
    r"(?P<suffix>\.(root|parquet|parq|pq|h5|hdf5?|np[yz]|[ct]sv|txt|dat)(\.(gz|bz2|xz))?)(\.\d+)?$",
    re.IGNORECASE,
)
_ALSO_LOGS = ("txt", "dat")


@dataclass(frozen=True)
class File:
    path: Path
    key: str | None  # the tree, group or array named after a colon
    top: Path  # the folder that all files of its sample lie below
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return str(self.path) if self.key is None else f"{self.path}:{self.key}"

    @property
    def folders(self) -> tuple[str, ...]:
        """Those between the top of the sample and the file, such as year=2016."""
        return self.path.absolute().parent.relative_to(self.top).parts


def find_files(texts: Sequence[str]) -> list[File]:
    files = [file for text in texts for file in _expand(text)]
    seen = set()
    for file in files:
        if (identity := (file.path.resolve(), file.key)) in seen:
            raise InputError(f"{file} is named twice, which would repeat its events. Name it once.")
        seen.add(identity)
    if len(tops := {file.top for file in files}) < 2:
        return files
    top = Path(os.path.commonpath(tops))
    return [replace(file, top=top) for file in files]


def _expand(text: str) -> list[File]:
    """The files that one name stands for. In a name that exists, * and : are plain text."""
    if re.match(r"[a-zA-Z][\w+.-]+://", text):
        raise InputError(f"{text} is a URL. Only local files are read: download it first.")
    before, colon, after = text.rpartition(":")
    for name, key in [(text, None), *([(before, after or None)] if colon else [])]:
        pattern = os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)
        top = Path(pattern)
        if os.path.lexists(pattern):
            found, top = [top], top if top.is_dir() else top.parent
        else:
            matches = glob.glob(pattern, recursive=True)  # noqa: PTH207 (Path's must be relative)
            found = [Path(match) for match in sorted(matches)]
            top = Path(*takewhile(lambda part: not re.search(r"[*?[]", part), top.parts))
        files = []
        for path in found:
            paths, notes = _in_folder(path) if path.is_dir() else ([path], ())
            files += [File(paths[0], key, top.absolute(), notes)]
            files += [File(other, key, top.absolute()) for other in paths[1:]]
        if files:
            return files
    raise InputError(
        f"No file matches '{text}'. Check the path; the current folder is {Path.cwd()}"
    )


def _in_folder(folder: Path) -> tuple[list[Path], tuple[str, ...]]:
    """The data files at any depth, and a note. They must be alike, lest events be read twice."""
    data: dict[str, list[Path]] = {}  # by suffix
    for name in sorted(glob.iglob("**", root_dir=folder, recursive=True)):  # noqa: PTH207
        path = folder / name
        # Spark and Dask begin the names of their own files with _.
        if not path.is_dir() and not any(part.startswith("_") for part in Path(name).parts):
            match = _DATA_NAME.search(name)
            data.setdefault(match["suffix"].lower() if match else "", []).append(path)
    suffixes = [one for one in data if one and one.split(".")[1] not in _ALSO_LOGS]
    suffixes = suffixes or [one for one in data if one]
    if not suffixes:
        raise InputError(
            f"{folder} is a folder with no ROOT, Parquet, HDF5, NumPy or CSV file. If its files "
            f"have other names, give a glob, as in '{folder / '*'}'."
        )
    paths = data.pop(suffixes[0])
    if len(suffixes) > 1:
        raise InputError(
            f"{folder} holds {listing(suffixes)} files, which may be copies of each other. Name "
            f"one kind, as in '{paths[0].parent / '*'}{suffixes[0]}'."
        )
    shallow, deep = (extreme(paths, key=lambda path: len(path.parts)) for extreme in (min, max))
    if len(shallow.parts) != len(deep.parts):
        raise InputError(
            f"{folder} holds files at different depths, such as {shallow} and {deep}, which may "
            f"be merged or failed copies. Name those meant, as in '{shallow.parent / '*'}"
            f"{suffixes[0]}'."
        )
    others = [str(path.relative_to(folder)) for group in data.values() for path in group]
    note = f"{folder}: read {listing([str(path.relative_to(folder)) for path in paths], 4)}"
    return paths, (note + (f"; left out {listing(others, 4)}." if others else "."),)
