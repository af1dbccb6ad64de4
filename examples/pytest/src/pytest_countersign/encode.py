"""Writes values as JSON or TOML. The standard library has no TOML writer, and no exact numbers."""

import json
from collections.abc import Mapping
from decimal import Decimal


def as_json(value: object) -> str:
    return _inline(value, ": ")


def as_toml(value: object) -> str:
    """The value of one key. TOML's inline form is JSON with `=` for `:`, and without null."""
    return _inline(value, " = ").replace("\x7f", "\\u007f")


def _inline(value: object, separator: str) -> str:
    if isinstance(value, Mapping):
        pairs = (
            (_inline(str(key), separator), _inline(it, separator)) for key, it in value.items()
        )
        return "{" + ", ".join(separator.join(pair) for pair in pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_inline(item, separator) for item in value) + "]"
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
