import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from poolstream.agents import InputError
from poolstream.scenarios import Results, Study, values
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.values import amount, duration, rate, share, times, whole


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


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("expon(40s)", "expon(scale=40s)"),
        ("expon(40)", "expon(scale=40s)"),
        ("expon(loc=40s)", "expon(scale=40s)"),
        ("uniform(20s, 60s)", "uniform(loc=20s, scale=40s)"),
        ("uniform(20s, scale=60s)", "uniform(loc=20s, scale=40s)"),
        ("gamma(2, 20s)", "gamma(2, scale=20s)"),
        ("lognorm(40s, scale=5s)", "lognorm(0.5, scale=40s)"),
        ("norm(40min)", "norm(40s, 5s)"),
        ("weibull_min(1.5, 40s)", "weibull_min(c=NUMBER, scale=TIME)"),
        ("poisson(20s, 60s)", "poisson(mu=NUMBER)"),
    ],
)
def test_a_distribution_that_scipy_would_misread_is_refused(written, advice):
    settings = [{key: written} for key in ("label_time", "hold", "think", "max_wait")]
    for given_settings in [*settings, {"staff": [{"label_time": written}]}]:
        with pytest.raises(InputError) as refusal:
            Settings.parse(given_settings)
        assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("written", "mean"),
    [
        ("expon(scale=40s)", 40),
        ("Gamma(2, scale=20s)", 40),
        ("uniform(loc=20s, scale=40s)", 40),
        ("norm(1min, 5s)", 60),
        ("poisson(1min)", 60),
        ("randint(20s, 61s)", 40),
    ],
)
def test_distributions_mean_what_they_say(written, mean):
    assert times(written).mean() == pytest.approx(mean)


def test_every_frozen_distribution_is_stored_in_a_spelling_that_reads_back():
    for frozen in (stats.expon(40), stats.uniform(20, 60), stats.gamma(2), stats.poisson(3, 5)):
        assert times(values.written(frozen)).stats() == frozen.stats()


def test_a_stored_study_keeps_the_meaning_of_a_refused_spelling(tmp_path):
    study = Study(
        data="iris",
        model="naive-bayes",
        agents="first",
        pool_size=10,
        budget=4,
        think="expon(loc=40, scale=1)",
        sweep={"label_time": ["uniform(loc=20, scale=60)", "5s"]},
    )
    made = study.results(runs=2, jobs=1, out=tmp_path).frame()
    path = tmp_path / "study.json"
    earlier = (
        path.read_text().replace("loc=40, scale=1", "40").replace("loc=20, scale=60", "20, 60")
    )
    assert json.loads(earlier)["given"]["think"] == "expon(40)"
    path.write_text(earlier)
    assert Results.load(tmp_path).frame().equals(made)
    assert Study.from_folder(tmp_path).replay(0).duration == made["duration"][0]
