from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolstream.agents import InputError
from poolstream.scenarios.values import amount, duration, rate, share, whole


@pytest.mark.parametrize(
    ("parse", "written", "value"),
    [
        *(
            (duration, text, 90)
            for text in (90, "90", "90s", " 1.5 Min ", "1m30s", "90 seconds", "0:01:30", "90000ms")
        ),
        *((rate, text, 5) for text in (5, "5", "5/s", "300/min", "300 per minute", "50/10s")),
        (rate, "5/s for 8h, 0 for 1 min", [[5, 28800], [0, 60]]),
        (share, "5%", 0.05),
        (whole(1), "1e3", 1000),
    ],
)
def test_values_as_people_write_them(parse, written, value):
    assert parse(written) == value == parse(value)


@pytest.mark.parametrize(
    ("parse", "written"),
    [
        *(
            (duration, text)
            for text in (
                "soon",
                "-3s",
                "nan",
                float("nan"),
                "1,5s",
                "40 parsecs",
                "",
                "1e999s",
                "1:30",
                True,
            )
        ),
        *((rate, text) for text in ("0/s", "5/", "fast", "5/s for ever", "0 for 1h", [])),
        (share, "5"),
        (whole(1), "2.5"),
        (amount, "1,5"),
    ],
)
def test_bad_values_are_refused(parse, written):
    with pytest.raises(InputError):
        parse(written)


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59))
def test_durations_add_up(hours, minutes, seconds):
    total = 3600 * hours + 60 * minutes + seconds
    assert (
        duration(f"{hours}h {minutes}min {seconds}s")
        == duration(f"{hours}:{minutes:02}:{seconds:02}")
        == total
    )


@given(
    st.lists(st.sampled_from([*"019./:, -%esmh", " for ", "per", "inf"]), max_size=10).map("".join)
)
def test_any_text_is_refused_or_parses_to_a_fixed_point(written):
    for parse in (duration, rate, share, whole(0)):
        value = None
        with suppress(InputError):
            value = parse(written)
        assert value is None or parse(value) == value
