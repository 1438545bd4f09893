"""Sensor tables."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.readings import read_readings

USUAL = Format.parse({})
RNG = np.random.default_rng(0)


def test_readings_are_put_in_time_order_and_numbered_sites_keep_their_names(saved):
    content = "Stations\ntime;101;102;103\n14.01.2024;2,5;;\n13.01.2024;1,5;NA;\n15.01.2024;3;4;\n"
    frame, left_out = read_readings(saved(content), Format.parse({}))
    assert (frame["101"].tolist(), left_out) == (
        [1.5, 2.5, 3],
        {"time": "a timestamp", "103": "empty"},
    )


def test_times_in_any_column_are_no_sites_and_a_long_table_is_refused():
    readings = pd.DataFrame(RNG.normal(size=(30, 2)), columns=["a", "b"])
    stamped = readings.assign(hour=np.arange(30) % 24, timestamp=1.7e9 + np.arange(30))
    assert list(read_readings(stamped, Format.parse({}))[0]) == ["a", "b"]
    with pytest.raises(InputError, match="pivot"):
        read_readings(
            readings.assign(time=pd.date_range("2024-03-10", periods=10).tolist() * 3),
            Format.parse({}),
        )


def test_an_unknown_mark_of_a_gap_points_to_the_option(saved):
    path = saved("a,b\n" + "0.5,1.5\n" * 4 + "0.56,mq\n# checked\n1,2\n", "missing_mq.csv")
    with pytest.raises(InputError, match=r"line 6.*--missing 'mq'"):
        read_readings(path, USUAL)
    frame, _ = read_readings(path, Format.parse({"missing": "MQ"}))
    assert frame["b"].isna().sum() == 1
    assert frame.attrs["remarks"] == ["Lines taken for comments or remarks (1): 7."]


def test_the_limit_counts_sites_and_not_times(monkeypatch):
    monkeypatch.setattr("poolstream.scenarios.readers.readings._MAX_SITES", 3)
    frame = pd.DataFrame(RNG.random((9, 3))).assign(time=pd.date_range("2024-01-01", periods=9))
    assert read_readings(frame, USUAL)[0].shape == (9, 3)
    with pytest.raises(InputError, match="limit of 3 sites"):
        read_readings(frame.assign(more=RNG.random(9)), USUAL)
