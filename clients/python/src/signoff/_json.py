"""JSON in which every number keeps its digits, and nothing is shown as less than it is."""

import dataclasses
import json
import math
import sys
from collections.abc import Iterable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from json.encoder import encode_basestring
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._errors import BadArguments

_DEEPEST = 64
_AS_TEXT = (UUID, PurePath, timedelta, Fraction, IPv4Address, IPv4Network, IPv6Address, IPv6Network)


class _Unfit(Exception):
    """Gathers the path to a value on the way out, so that values that fit cost nothing."""

    path = ""

    def within(self, step: object) -> "_Unfit":
        self.path = (f".{step}" if isinstance(step, str) else f"[{step}]") + self.path
        return self


def encode(value: object, name: str) -> bytes:
    try:
        return _encode(value, 0).encode()
    except _Unfit as unfit:
        raise BadArguments(f"{name}{unfit.path[:120]} {unfit}") from None
    except UnicodeEncodeError:
        raise BadArguments(f"{name}: a string is not valid Unicode (it has a lone surrogate)") from None
    except ValueError as error:
        raise BadArguments(f"{name}: {error}") from error


def decode(text: bytes | str) -> Any:
    return json.loads(text, parse_float=Decimal, object_pairs_hook=_without_duplicates)


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("an object has the same key twice")
    return fields


def _encode(value: object, depth: int) -> str:
    # The base types' own methods, since a subclass may print itself as something else.
    if isinstance(value, str):
        return encode_basestring(value)
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float) and math.isfinite(value):
        return float.__repr__(value)
    if isinstance(value, Decimal) and value.is_finite():
        return Decimal.__str__(value)
    if isinstance(value, (dict, list, tuple, Mapping, Set)):
        if depth == _DEEPEST:
            raise _Unfit(f"is nested deeper than {_DEEPEST} levels, or contains itself")
        return _members(value, depth + 1) if isinstance(value, (dict, Mapping)) else _items(value, depth + 1)
    return _encode(_plain(value), depth)


def _members(value: Mapping[object, object], depth: int) -> str:
    # Strings are most of a payload, so they are spared a call each.
    parts = []
    for key, item in value.items():
        name = encode_basestring(key) if type(key) is str else _key(key)
        try:
            parts.append(f"{name}:{encode_basestring(item) if type(item) is str else _encode(item, depth)}")
        except _Unfit as unfit:
            raise unfit.within(key) from None
    return "{" + ",".join(parts) + "}"


def _items(value: Iterable[object], depth: int) -> str:
    parts: list[str] = []
    for item in value:
        try:
            parts.append(_encode(item, depth))
        except _Unfit as unfit:
            raise unfit.within(len(parts)) from None
    return "[" + ",".join(sorted(parts) if isinstance(value, Set) else parts) + "]"


def _key(key: object) -> str:
    text = _encode(key, 0)
    return text if text.startswith('"') else encode_basestring(text)


def _plain(value: object) -> object:
    """The same value in the types that JSON has."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, _AS_TEXT):
        return str(value)
    if isinstance(value, (bytes, bytearray)):
        return repr(bytes(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if pydantic := sys.modules.get("pydantic"):
        if isinstance(value, pydantic.RootModel):
            return value.root
        # Not model_dump(), which leaves out excluded fields and lets serializers rewrite the rest.
        if isinstance(value, pydantic.BaseModel):
            return dict(iter(value))
        if isinstance(value, (pydantic.AnyUrl, pydantic.NameEmail, pydantic.SecretStr, pydantic.SecretBytes)):
            return str(value)
    what = value if isinstance(value, (float, Decimal)) else f"of type {type(value).__name__}"
    raise _Unfit(f"is {what}, which cannot be shown to an approver; convert it, or use `show` or `omit` of @gated")
