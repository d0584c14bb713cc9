"""Notices a pattern that the shell spread over the roles of `significance`.

The command's last file is the signal. If `signal_*.root` is not quoted, all but one of its files
would therefore join the background.
"""

import re
from collections.abc import Callable
from functools import wraps
from os.path import commonprefix
from pathlib import Path
from typing import Any

from lookeverywhere.errors import InputError


def with_checked_roles(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def checked(**given: Any) -> None:
        yields = given["background_yield"] or given["background_cross_section"] or ""
        # A yield for each background file says how many of them are meant.
        if len(given["background"] or ()) > 1 and "," not in yields:
            _check_roles(given["background"], given["signal"], given["observed"])
        command(**given)

    return checked


def _check_roles(background: list[str], signal: str, observed: str | None) -> None:
    first, last = background[0], background[-1]
    # A file, the one after it in the command, and a file of another role to compare them with.
    neighbours = [(last, signal, first)]
    if observed is not None:
        neighbours += [(observed, signal, first), (observed, first, signal)]
    for one, following, other in neighbours:
        if _are_of_one_pattern(one, following, other):
            raise InputError(
                f"{one} and {following} look like files of one sample, but would play different "
                "roles. Put each sample's pattern in quotes, as in 'background_*' 'signal_*', or "
                "name a folder for each, or give a yield for each background file."
            )


def _are_of_one_pattern(one: str, following: str, other: str) -> bool:
    """Whether two files come in a shell's order, with more in common than `other` has with them."""
    is_sorted = one <= following or one.casefold() <= following.casefold()
    if not (is_sorted and Path(one).is_file() and Path(following).is_file()):
        return False
    start, with_other = (commonprefix([one, name]) for name in (following, other))  # noqa: RUF071
    return len(start) >= len(with_other) + 3 or bool(
        _words(one) & _words(following) - _words(other)
    )


def _words(path: str) -> set[str]:
    return set(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(Path(path).with_suffix(""))))
