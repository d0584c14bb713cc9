"""ROOT files: TTree and RNTuple. uproot's expressions, which can run code, are never used."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uproot
from uproot.interpretation.identify import UnknownInterpretation

from lookeverywhere.files.formats.memory import awkward_columns, awkward_kind, from_awkward
from lookeverywhere.files.formats.ndarrays import kind_of
from lookeverywhere.files.table import Kind, Table, choose

_TREE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]


def root_table(source: str, path: Path, key: str | None) -> Table:
    with _open(path) as file:
        trees = list(dict.fromkeys(file.keys(filter_classname=_TREE_CLASSES, cycle=False)))
        cycles = file.keys(filter_classname=_TREE_CLASSES)
        key = key and key.strip("/")
        name = key if key and key in cycles else choose(path, "tree", trees, key)
        tree = file[name]  # the latest cycle, unless one is named
        if is_ttree := isinstance(tree, uproot.TTree):
            kinds = {column: _branch_kind(*place) for column, place in _branches(tree).items()}
        else:
            kinds = _field_kinds(tree)

    def load(names: Sequence[str]) -> list[Any]:
        with _open(path) as file:
            if is_ttree:
                return _read_branches(file[name], names)
            return [from_awkward(file[name][field].array()) for field in names]

    return Table(source, kinds, load)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    # Given a name, uproot would also accept a URL.
    with (
        path.open("rb") as stream,
        uproot.open(stream, array_cache=None, use_threads=False) as file,
    ):
        if (size := path.stat().st_size) < file.file.fEND:
            raise EOFError(f"{size:,} of {file.file.fEND:,} bytes are there")
        yield file


def _branches(tree: Any) -> dict[str, tuple[Any, str | None]]:
    """By column name, the branch, and the leaf if the branch is a list of leaves."""
    columns: dict[str, tuple[Any, str | None]] = {}
    for path, branch in tree.iteritems(recursive=True):
        if branch.branches:
            continue
        name = branch.name if branch.name not in columns else path.replace("/", ".")
        interpretation = branch.interpretation
        if isinstance(interpretation, uproot.AsDtype) and interpretation.to_dtype.names:
            columns |= {f"{name}.{leaf}": (branch, leaf) for leaf in interpretation.to_dtype.names}
        else:
            columns[name] = (branch, None)
    return columns


def _branch_kind(branch: Any, leaf: str | None) -> Kind:
    interpretation = branch.interpretation
    if isinstance(interpretation, UnknownInterpretation):
        return Kind.OTHER
    if isinstance(interpretation, uproot.AsStrings):
        return Kind.TEXT
    if isinstance(interpretation, uproot.AsJagged):
        return Kind.LIST
    if isinstance(interpretation, uproot.AsObjects):  # vector<vector<float>>, or any class
        return Kind.LIST if branch.typename.startswith("std::vector<") else Kind.OTHER
    dtype = interpretation.numpy_dtype
    return kind_of(dtype if leaf is None else dtype[leaf])


def _read_branches(tree: Any, names: Sequence[str]) -> list[Any]:
    branches = _branches(tree)
    columns = []
    with ThreadPoolExecutor() as threads:
        for branch, leaf in (branches[name] for name in names):
            library = "np" if _branch_kind(branch, leaf) is Kind.NUMBER else "ak"
            values = branch.array(library=library, decompression_executor=threads)
            values = values if leaf is None else values[leaf]
            columns.append(values if library == "np" else from_awkward(values))
    return columns


def _field_kinds(ntuple: Any) -> dict[str, Kind]:
    import awkward as ak

    form, _ = ntuple.to_akform()
    fields = awkward_columns(ak.Array(form.length_zero_array()))
    return {name: awkward_kind(field) for name, field in fields.items()}
