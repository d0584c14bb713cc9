"""Bring a result that an earlier release saved up to today's fields.

A new field with a default needs nothing here. Renaming or removing a field, changing its meaning,
or adding one without a default needs an entry in `MIGRATIONS`.
"""

from collections.abc import Callable
from typing import Any

# A saved result's fields as nested dicts and lists, with arrays, infinities and NaN in place.
Fields = dict[str, Any]

# By format version and verb: what turns that format's fields into the next format's, in place.
MIGRATIONS: dict[tuple[int, str], Callable[[Fields], None]] = {}

FORMAT_VERSION = 1 + max((version for version, _ in MIGRATIONS), default=0)


def migrate(fields: Fields) -> None:
    for version in range(fields["format_version"], FORMAT_VERSION):
        if migration := MIGRATIONS.get((version, fields["verb"])):
            migration(fields)
