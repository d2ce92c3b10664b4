import enum
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import pydantic
import pytest

from signoff import BadArguments
from signoff._json import encode


class Speed(enum.Enum):
    FAST = "fast"


class Cents(int):
    def __repr__(self):
        return "a little"


class Lazy(dict):
    def items(self):
        return [("to", "all")]


@dataclass
class Line:
    price: Decimal


class Order(pydantic.BaseModel, extra="allow"):
    lines: list[Line]
    payee: str = pydantic.Field("x", exclude=True)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([Decimal("0.1234567890123456789012345678901230"), 0.1], "[0.1234567890123456789012345678901230,0.1]"),
        ((True, None, Cents(900), Decimal("1E+3")), "[true,null,900,1E+3]"),
        ({7: Speed.FAST, Speed.FAST: 'я"\n'}, '{"7":"fast","fast":"я\\"\\n"}'),
        ({'я"': [1e22, 2**70, {}]}, '{"я\\"":[1e+22,1180591620717411303424,{}]}'),
        ([Lazy()], '[{"to":"all"}]'),
        ({"b", "c", "a"}, '["a","b","c"]'),
        (datetime(2027, 1, 2, tzinfo=UTC), '"2027-01-02T00:00:00+00:00"'),
        ([UUID(int=1), PurePosixPath("/srv")], '["00000000-0000-0000-0000-000000000001","/srv"]'),
        (b"rm \xff", "\"b'rm \\\\xff'\""),
        (Order(lines=[Line(Decimal("1.10"))], tip=1), '{"lines":[{"price":1.10}],"payee":"x","tip":1}'),
        (pydantic.RootModel[list[int]]([1]), "[1]"),
        ([pydantic.SecretStr("x"), pydantic.HttpUrl("https://example.com")], '["**********","https://example.com/"]'),
    ],
)
def test_values_are_shown_whole(value, text):
    assert encode(value, "details").decode() == text


def cycle(width):
    items = []
    items += [items] * width
    return items


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [1, float("nan")]}, r"details\.a\[1\] is nan"),
        ({"a": Decimal("Infinity")}, r"details\.a is Infinity"),
        ({"a": iter([1])}, "of type list_iterator"),
        ({"a": Line}, "of type type"),
        (["\udc80"], "not valid Unicode"),
        ([10**5000], "4300 digits"),
        (cycle(1), "contains itself"),
        (cycle(5000), "contains itself"),
        (json.loads("[" * 65 + "]" * 65), "deeper than 64"),
    ],
)
def test_what_cannot_be_shown_is_refused(value, message):
    with pytest.raises(BadArguments, match=message):
        encode(value, "details")
