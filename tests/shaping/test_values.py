"""Numbers, text and times in the forms that PLCs keep them."""

import struct
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltgate.api import heat_key
from meltgate.shaping import Conversion, Unusable, as_moment, as_name, at_single_precision

DIP = datetime(2026, 3, 9, 14, 5, 59, 250_000, UTC)
DTL = {"YEAR": 2026, "MONTH": 3, "DAY": 9, "WEEKDAY": 2, "HOUR": 14, "MINUTE": 5, "SECOND": 59}
DTL["NANOSECOND"] = 250_000_000


@given(st.integers(-999_999, 999_999), st.integers(0, 4))
def test_a_real_of_six_digits_reads_as_it_was_written(digits, decimals):
    written = digits / 10**decimals
    [widened] = struct.unpack("f", struct.pack("f", written))
    assert at_single_precision(widened) == written


@pytest.mark.parametrize(
    ("raw", "bits"),
    [
        ("A17 \0left over", 8),
        (b"A17\0\0\0", 8),
        ([65, 49, 55, 32, 32], 8),
        ([65, 49, 55, 0], 16),
        (["A", "1", "7", ""], 8),
        (bytes([6, 3]) + b"A17old", 8),
    ],
)
def test_text_comes_as_a_string_as_bytes_or_as_characters(raw, bits):
    assert as_name(raw, bits) == "A17"


@pytest.mark.parametrize(("raw", "bits"), [([5001, 5002], 16), ([1, 2], 8), ([65.0], 32), ({}, 8)])
def test_an_array_of_numbers_is_not_taken_for_text(raw, bits):
    with pytest.raises(Unusable):
        as_name(raw, bits)


@pytest.mark.parametrize(
    "raw",
    [
        DIP,
        bytes.fromhex("2603091405592502"),
        list(bytes.fromhex("2603091405592502")),
        DTL,
        struct.pack("<H6BI", *DTL.values()),
        struct.pack(">H6BI", *DTL.values()),
        round(DIP.timestamp() * 1000) * 10**6,
    ],
)
def test_each_siemens_time_type_gives_the_same_moment(raw):
    assert as_moment(raw) == DIP


def test_a_time_is_in_the_plcs_zone_unless_it_names_one():
    berlin = ZoneInfo("Europe/Berlin")
    assert (DIP - as_moment(DTL, berlin)).total_seconds() == 3600
    assert as_moment(DIP, berlin) == DIP


@pytest.mark.parametrize("raw", [0, bytes(8), bytes.fromhex("9001010000000002"), bytes(12)])
def test_a_time_that_was_never_written_is_none(raw):
    assert as_moment(raw) is None


@pytest.mark.parametrize("raw", [1580, "noon", bytes.fromhex("26a3091405592502"), {"YEAR": 2026}])
def test_anything_else_is_no_time(raw):
    with pytest.raises(Unusable):
        as_moment(raw)


def test_a_conversion_scales_without_noise_and_knows_a_code_in_any_spelling():
    lime = Conversion(scale=0.1, codes=(12, "CaO"))
    assert lime.convert(15803) == 1580.3
    assert [lime.takes(code) for code in (12.0, "0012", b"cao ", 120)] == [True, True, True, False]


def test_padding_with_zeros_does_not_make_another_heat():
    assert [heat_key(each) for each in ("5001", " 00005001", "0000", "0A1")] == [
        "5001",
        "5001",
        "",
        "0A1",
    ]
