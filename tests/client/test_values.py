import dataclasses
import enum
import json
import random
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pydantic
import pytest

from handoffs.domain import jsontext
from handrail import values
from handrail.restoring import restore


class Cabin(enum.Enum):
    ECONOMY = "economy"
    BUSINESS = "business"


@dataclasses.dataclass
class Leg:
    day: date
    fare: Decimal


class Seat(pydantic.BaseModel):
    row_number: int = pydantic.Field(alias="row")
    price: Decimal


def through_the_server(value):
    return values.loads(jsontext.encode(jsontext.loads(values.dumps(value))))


def any_value(rng, depth=0):
    def any_float():
        number = struct.unpack("d", rng.randbytes(8))[0]
        return number if abs(number) < float("inf") else 0.0

    makers = [
        any_float,
        lambda: round(rng.uniform(-1000, 1000), rng.randrange(4)),
        lambda: rng.getrandbits(rng.randrange(1, 200)),
        lambda: Decimal(rng.getrandbits(rng.randrange(1, 120))).scaleb(-rng.randrange(6)),
        lambda: rng.choice([None, True, False, "", "007", "1.50", 'é"\\\n\u202e😀', -0.0, 1e22]),
        lambda: rng.choice(
            [uuid4(), Cabin.BUSINESS, datetime.now(UTC), Path("a/b"), frozenset("a")]
        ),
        lambda: Leg(date(2027, 1, 2), Decimal("19.90")),
        lambda: Seat(row=4, price=Decimal("7.10")),
    ]
    if depth < 3:
        makers += [
            lambda: [any_value(rng, depth + 1) for _ in range(rng.randrange(4))],
            lambda: tuple(any_value(rng, depth + 1) for _ in range(rng.randrange(4))),
            lambda: {key: any_value(rng, depth + 1) for key in rng.sample(["z", "a", 7, ""], 3)},
        ] * 2
    return rng.choice(makers)()


def test_a_value_that_nobody_edits_comes_back_with_its_digits_types_and_order():
    rng = random.Random(5)
    for _ in range(2000):
        sent = any_value(rng)
        assert repr(restore(through_the_server(sent), sent)) == repr(sent)


@pytest.mark.parametrize(
    ("sent", "approved", "expected"),
    [
        (420.5, "400", 400.0),
        (420.5, "399.99", 399.99),
        (420, "399.5", 399.5),
        (420, "400", 400),
        (Decimal("420.50"), "399.90", Decimal("399.90")),
        (Decimal("420.50"), "400", Decimal(400)),
        (420.5, "12345678901234567.89", Decimal("12345678901234567.89")),
        (420.5, "9007199254740993", Decimal(9007199254740993)),
        (420.5, "true", True),
        (420.5, '"400"', "400"),
        (Decimal(1), "null", None),
        ([Decimal("1.0")], "[1.0, 2.50]", [Decimal("1.0"), Decimal("2.50")]),
        (Cabin.ECONOMY, '"business"', Cabin.BUSINESS),
        (date(2027, 1, 2), '"2027-02-03"', date(2027, 2, 3)),
        (
            Leg(date(2027, 1, 2), Decimal(5)),
            '{"day": "2027-01-03", "fare": 4.50}',
            Leg(date(2027, 1, 3), Decimal("4.50")),
        ),
        (Seat(row=4, price=7), '{"row": 5, "price": 6.10}', Seat(row=5, price=Decimal("6.10"))),
    ],
)
def test_an_edit_takes_the_type_that_was_sent_unless_that_would_lose_a_digit(
    sent, approved, expected
):
    assert repr(restore(values.loads(approved), sent)) == repr(expected)


def test_an_object_that_changed_during_the_wait_is_rebuilt_as_approved():
    leg = Leg(date(2027, 1, 2), Decimal(5))
    approved = through_the_server(leg)
    leg.fare = Decimal(5000)
    assert restore(approved, leg).fare == 5


def test_plain_floats_can_be_written_as_json_again():
    assert (
        json.dumps(values.natural(values.loads('{"a": [0.1, 2.50, 3]}'))) == '{"a": [0.1, 2.5, 3]}'
    )


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"rows": [{"price": float("nan")}]}, "value.rows.0.price is nan"),
        ({"file": b"raw"}, "value.file is a bytes"),
        ({1: "a", "1": "b"}, "two keys"),
    ],
)
def test_what_json_cannot_hold_is_refused_by_name(value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        values.dumps(value)
