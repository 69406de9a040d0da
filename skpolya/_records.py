"""The records that a fitted model is made of, and their plain form.

A record is a frozen dataclass or a named tuple, marked by `stored`. Its plain form is a dict of its
fields, with its kind under the key "kind". Kinds and field names are the stored format; modules and
class names are not.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

_CLASSES: dict[str, type] = {}
_KINDS: dict[type, str] = {}


def stored[Class: type](kind: str) -> Callable[[Class], Class]:
    """Mark a class as a record of this ``kind``."""

    def mark(cls: Class) -> Class:
        _CLASSES[kind], _KINDS[cls] = cls, kind
        return cls

    return mark


def is_record(value: Any) -> bool:
    return type(value) in _KINDS


def to_plain(value: Any) -> Any:
    """Turn records, at any depth, into dicts of arrays, numbers and strings."""
    if is_record(value):
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {"kind": _KINDS[type(value)]} | {key: to_plain(getattr(value, key)) for key in names}
    if type(value) in (tuple, list):
        return type(value)(map(to_plain, value))
    if value is None or isinstance(value, np.ndarray | np.generic | float | int | str):
        return value
    raise TypeError(f"{type(value).__name__} is not a stored record.")


def from_plain(value: Any) -> Any:
    """Invert `to_plain`."""
    if isinstance(value, dict):
        parts = {key: from_plain(part) for key, part in value.items() if key != "kind"}
        return _CLASSES[value["kind"]](**parts)
    if type(value) in (tuple, list):
        return type(value)(map(from_plain, value))
    return value
