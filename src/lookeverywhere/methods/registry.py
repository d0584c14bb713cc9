"""From a user's options to the method that they describe."""

from dataclasses import fields, replace
from typing import Any

from lookeverywhere.errors import InputError, check_choice, check_positive, refuse_options
from lookeverywhere.methods.kernel.search import KernelSearch
from lookeverywhere.methods.known import KnownSearch
from lookeverywhere.methods.learners import BinnedSearch, EstimatorSearch, NetworkSearch, TreeSearch
from lookeverywhere.methods.method import Method
from lookeverywhere.options import MethodOptions
from lookeverywhere.results.excess import LARGEST_TOLERANCE

METHODS: dict[str, type[Method]] = {
    "kernel": KernelSearch,
    "binned": BinnedSearch,
    "bdt": TreeSearch,
    "mlp": NetworkSearch,
}


def make_method(options: MethodOptions) -> Method:
    tolerance = check_positive("tolerance", options.tolerance, or_zero=True)
    if tolerance > LARGEST_TOLERANCE:
        raise InputError(
            f"tolerance is a fraction, 0.1 for 10 %, of at most {LARGEST_TOLERANCE:g}."
        )
    method = _class_of(options).from_options(replace(options, tolerance=tolerance))
    refuse_options(f"the method {method.label}", **dict.fromkeys(_misfits(options), True))
    return method


def make_methods(options: MethodOptions) -> list[Method]:
    """Each of several methods with each of several splits, and the options that apply to it."""
    methods, unused = [], _given(options)
    for name in _listed(options.method):
        for split in _listed(options.split):
            own = replace(options, method=name, split=split)
            misfits = _misfits(own)
            cleared: dict[str, Any] = dict.fromkeys(misfits)
            methods.append(make_method(replace(own, **cleared)))
            unused = [option for option in unused if option in misfits]
            if "split" in misfits:
                break
    refuse_options("these methods and splits", **dict.fromkeys(unused, True))
    labels = [method.label for method in methods]
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"Name each method and split once, not {labels}.")
    return methods


def _class_of(options: MethodOptions) -> type[Method]:
    if not isinstance(options.method, str):
        return EstimatorSearch
    check_choice("method", options.method, METHODS)
    chosen = METHODS[options.method]
    return KnownSearch if chosen is BinnedSearch and options.expected is not None else chosen


def _given(options: MethodOptions) -> list[str]:
    optional = (field.name for field in fields(options) if field.default is None)
    return [name for name in optional if getattr(options, name) is not None]


def _misfits(options: MethodOptions) -> list[str]:
    return [name for name in _given(options) if name not in _class_of(options).takes(options)]


def _listed(choices: Any) -> list[Any]:
    if isinstance(choices, str):
        return [choice.strip() for choice in choices.split(",")]
    return list(choices) if isinstance(choices, list | tuple) else [choices]
