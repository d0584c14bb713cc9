"""ROOT files: TTree and RNTuple. uproot's expressions, which can run code, are never used."""

import io
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import uproot

from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.ndarrays import kind_of
from lookeverywhere.files.formats.records import awkward_columns, form_kinds, from_awkward
from lookeverywhere.files.table import Kind, Table, choose, kinds_of, listing

_TREE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]
_HISTOGRAMS = ("TH1", "TH2", "TH3", "TProfile")


class _Reopened(io.RawIOBase):
    """A file that is open only during each read, so that nothing is left to close."""

    def __init__(self, path: Path) -> None:
        self.path, self.of_thread = path, threading.local()

    def seek(self, position: int, _: int = 0) -> int:
        self.of_thread.position = position
        return position

    def read(self, size: int = -1) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.of_thread.position)
            return file.read(size)


def open_root(path: Path) -> Any:
    status = path.stat()
    with path.open("rb") as file:  # its header has an identifier that every new file changes
        return _parsed(path.absolute(), status.st_size, (status.st_mtime_ns, file.read(100)))


@lru_cache(maxsize=4)
def _parsed(path: Path, size: int, _version: object) -> Any:
    """Kept, because parsing NanoAOD's thousand branches takes longer than reading a few."""
    # Given a name, uproot would also accept a URL.
    file = uproot.open(_Reopened(path), array_cache=None, use_threads=False)
    if size < file.file.fEND:
        raise EOFError(f"{size:,} of {file.file.fEND:,} bytes are there")
    return file


def root_table(source: str, opened: Callable[[], Any], key: str | None) -> Table:
    """`opened` gives a file, a folder in it, a tree or a branch."""
    name = None
    if isinstance(opened(), uproot.ReadOnlyDirectory):
        name = _tree_name(source.removesuffix(f":{key}"), opened(), key)

    def tree() -> Any:  # not held on to, since a sample may have thousands of files
        return opened()[name] if name else opened()  # the latest cycle, unless one is named

    if isinstance(found := tree(), uproot.TTree | uproot.TBranch):
        kinds, read = _branch_reader(found)
    elif isinstance(found, uproot.behaviors.RNTuple.RNTuple):
        kinds, read = _field_kinds(found), _read_fields
    else:
        raise _no_tree(source, getattr(found, "classname", type(found).__name__))
    return Table(source, kinds, lambda names: read(tree(), names))


def root_histogram(source: str, path: Path, key: str | None) -> Any:
    folder = open_root(path)
    if not isinstance(found := folder.get(key), uproot.behaviors.TH1.Histogram):
        raise InputError(
            f"{source} is not a histogram. The file holds {listing(folder.keys(cycle=False))}. For "
            "a tree of scores, drop --histograms."
        )
    return found


def _tree_name(file: str, folder: Any, key: str | None) -> str:
    key = key and key.strip("/")
    cycles = folder.classnames()
    classes = {name.rpartition(";")[0]: classname for name, classname in cycles.items()}
    if key and cycles.get(key) in _TREE_CLASSES:
        return key
    trees = [name for name, classname in classes.items() if classname in _TREE_CLASSES]
    for name, classname in (classes | cycles).items():
        if classname.startswith(_HISTOGRAMS) and (name == key or not (key or trees)):
            raise _no_tree(f"{file}:{name}", classname)
    return choose(file, "tree", trees, key)


def _no_tree(source: str, classname: str) -> InputError:
    remedy = "Give a whole tree"
    if classname.startswith(_HISTOGRAMS):
        remedy = "Only significance reads histograms: give it --histograms (histograms=True)"
    return InputError(f"{source} is a {classname}, not a tree of events. {remedy}.")


def _field_kinds(ntuple: Any) -> dict[str, Kind]:
    with suppress(NotImplementedError):
        return form_kinds(ntuple.to_akform()[0])
    kinds: dict[str, Kind] = {}
    for field in ntuple.fields:  # slower, but one that uproot cannot read spoils no other
        try:
            kinds |= form_kinds(ntuple.to_akform(filter_name=[field.name, f"{field.name}.*"])[0])
        except NotImplementedError:
            kinds[field.name] = Kind.OTHER
    return kinds


def _read_fields(ntuple: Any, names: Sequence[str]) -> list[Any]:
    return [from_awkward(ntuple[name].array()) for name in names]


def _end_branches(branch: Any, path: str, place: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    """Each branch that holds values, its name as in mu.pt, and its position at each level."""
    if not branch.branches and path:
        yield branch, path, place
    for position, child in enumerate(branch.branches):
        # ROOT begins a member's name with none, some or all of its parents' names.
        parents, own = path.split(".") if path else [], child.name.rstrip(".")
        repeated = parents.index(first) if (first := own.partition(".")[0]) in parents else None
        name = ".".join([*parents[: repeated if "." in own else None], own])
        yield from _end_branches(child, name, (*place, position))


def _branch_kinds(branch: Any, name: str) -> dict[str, Kind]:
    """A branch is one column, or one for each member of an object that is stored whole."""
    try:
        interpretation = branch.interpretation
        is_list = isinstance(interpretation, uproot.AsJagged)
        numbers = interpretation.content if is_list else interpretation
        if isinstance(numbers, uproot.interpretation.numerical.Numerical):
            dtype = numbers.to_dtype
            if not dtype.base.names:  # most branches, for which a form would be slow
                kind = kind_of(dtype, 1 + is_list)
                return {re.sub(r"\[\w*\]", "", name) if kind is Kind.LIST else name: kind}
        return form_kinds(interpretation.awkward_form(branch.file), f"{name}.")
    except Exception:  # uproot has many for a class that it cannot read
        return {name: Kind.OTHER}


def _branch_reader(tree: Any) -> tuple[dict[str, Kind], Callable[[Any, Sequence[str]], list[Any]]]:
    top = tree.name.rstrip(".") if isinstance(tree, uproot.TBranch) else ""
    columns = [
        (column, kind, name, place)
        for branch, name, place in _end_branches(tree, top, ())
        for column, kind in _branch_kinds(branch, name).items()
    ]
    by_name = {column[0]: column for column in columns}

    def read(tree: Any, names: Sequence[str]) -> list[Any]:
        values = []
        with ThreadPoolExecutor() as threads:
            for column, kind, name, place in (by_name[one] for one in names):
                branch = tree
                for position in place:
                    branch = branch.branches[position]
                if kind is Kind.NUMBER and column == name:
                    values.append(branch.array(library="np", decompression_executor=threads))
                    continue
                whole = branch.array(library="ak", decompression_executor=threads)
                values.append(from_awkward(awkward_columns(whole, f"{name}.").get(column, whole)))
        return values

    return kinds_of(column[:2] for column in columns), read
