"""`select --period`: the paced agent, spot checks, and what `status`, `plot` and `export` show."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression, Ridge

from poolstream.agents import read_journal
from poolstream.scenarios import Study
from poolstream.scenarios.live.figures import journal_figures
from poolstream.scenarios.live.options import stored_schema

DAY = 86400


def stream(days, a_day=60, flipped_from=np.inf):
    """The class is the sign of `size`, until it is flipped."""
    sizes = np.random.default_rng(0).normal(size=days * a_day).round(4).tolist()
    lines = []
    for number, size in enumerate(sizes):
        y = "yes" if (size > 0) != (number >= flipped_from * a_day) else "no"
        x = {"row_id": number, "size": size}
        lines.append(json.dumps({"x": x, "y": y, "time": number * DAY / a_day}) + "\n")
    return "".join(lines)


def status(cli):
    return json.loads(cli("status job --json").stdout)


def test_a_period_is_paced_and_a_fifth_of_it_is_checked(cli):
    lines = stream(5).splitlines(keepends=True)
    cli("select --period 1d -q 10 --journal job", input="".join(lines[:150]))
    cli("select --journal job", input="".join(lines[150:]))
    shown = status(cli)
    assert (shown["settings"]["agent"], shown["settings"]["spot_checks"]) == ("paced", 0.2)
    tickets = read_journal("job").tickets
    for day, period in enumerate(shown["periods"]):
        ys = [ticket.y for ticket in tickets if ticket.time // DAY == day]
        assert (period["picks"], period["labels"]) == (len(ys), len(ys))
        assert period["positives"] == ys.count("yes")
    assert min(period["picks"] for period in shown["periods"][2:]) >= 9
    checks = [t for t in tickets if t.check and t.check.prediction is not None]
    quality = shown["quality"]
    assert quality["count"] == len(checks) >= 6
    assert quality["mean"] == pytest.approx(np.mean([t.check.prediction == t.y for t in checks]))
    assert quality["lower"] < quality["mean"] <= quality["upper"]
    assert "positives (yes)" in cli("status job").stdout
    cli("plot job")
    assert {path.name for path in Path("job-figures").iterdir()} == {"quality.png", "periods.png"}


def test_a_journal_keeps_its_agent_and_a_short_period_is_reported(cli):
    cli("select --agent swap --period 1d -q 10 --journal job", input=stream(1))
    result = cli("select --period 1d --journal job --input restarts", input=stream(2))
    assert "0 of" in result.stderr.splitlines()[0]
    settings = status(cli)["settings"]
    assert settings["agent"] == "swap"
    assert "spot_checks" not in settings


def test_after_an_alarm_the_labels_stay_and_the_model_leaves_them_out(cli):
    command = "select --period 1d -q 10 --spot-checks 50% --model logistic --journal job"
    cli(command, input=stream(14, flipped_from=8))
    (alarm,) = status(cli)["alarms"]
    assert 8 * DAY <= alarm["time"] < 11 * DAY
    assert "Alarm:" in cli("status job").stdout
    assert "fitted to the last" in cli("export job --out out").stdout
    assert len(pd.read_csv("out/labels.csv")) == len(read_journal("job").tickets)
    model = pickle.loads(Path("out/model.pkl").read_bytes())
    assert list(model.predict([{"size": -1}, {"size": 1}])) == ["yes", "no"]


def test_all_of_the_budget_measures_a_trained_model_to_a_precision(cli):
    sizes = pd.DataFrame({"size": [-1, 0.2, 0.3, 1.5]})
    model = LogisticRegression().fit(sizes, ["no", "no", "yes", "yes"])
    Path("model.pkl").write_bytes(pickle.dumps(model))
    text = stream(40)
    lines = pd.json_normalize([json.loads(line) for line in text.splitlines()])
    truth = model.score(lines[["x.size"]].set_axis(["size"], axis=1), lines["y"])
    options = "--model model.pkl --trained --spot-checks 100% -q 1000 --precision 10%"
    result = cli(f"select {options} --journal job", input=text)
    quality = status(cli)["quality"]
    assert quality["lower"] < truth < quality["upper"]
    assert quality["upper"] - quality["lower"] <= 0.1 * (quality["upper"] + quality["lower"])
    assert quality["count"] < 1000
    assert "Quality:" in result.stderr


def test_any_regressor_is_measured_on_random_rows_of_a_sorted_table(cli):
    """The model's error grows from the first row to the last, and it gives no spread."""
    table = pd.DataFrame({"size": np.linspace(0, 1, 400)})
    model = Ridge().fit(table, np.zeros(400))
    Path("model.pkl").write_bytes(pickle.dumps(model))
    table.assign(label=table["size"]).to_csv("data.csv", index=False)
    options = "--model model.pkl --trained --spot-checks 100% --precision 1% --journal job"
    assert "short of 1.0%" in cli(f"select data.csv {options} -q 60").stderr
    assert status(cli)["quality"]["count"] == 60
    cli(f"select data.csv {options} -q 80")
    assert len({ticket.id for ticket in read_journal("job").tickets}) == 80
    assert status(cli)["quality"]["mean"] == pytest.approx(0.5, abs=0.1)
    piped = "".join(json.dumps({"x": {"size": size}, "y": size}) + "\n" for size in table["size"])
    result = cli(f"select {options}2 -m 50 -q 20", input=piped)
    assert "from the first 50 elements" in result.stderr


def test_a_sorted_file_on_standard_input_is_checked_in_random_order(cli):
    sizes = np.linspace(0, 1, 400)
    Path("model.pkl").write_bytes(pickle.dumps(Ridge().fit(sizes[:, None], np.zeros(400))))
    text = "".join(json.dumps({"x": [size], "y": size}) + "\n" for size in sizes)

    def select(options, text, status=0):
        Path("in.jsonl").write_text(text)
        with open("in.jsonl") as file:
            command = f"select --model model.pkl --trained --spot-checks 100% {options}"
            return cli(command, input=file, status=status)

    select("-q 60 --journal job", text)
    select("-q 80 --journal job --input restarts", text)
    assert len({ticket.y for ticket in read_journal("job").tickets}) == 80
    assert status(cli)["quality"]["mean"] == pytest.approx(0.5, abs=0.1)
    assert "the same file" in select("--journal job --input restarts", text * 2, status=2).stderr
    assert (
        "line 3 refused" in select("-q 2", '{"x": [0], "y": 0}\n{"x": [1], "y": 1}\n[\n', 2).stderr
    )


def test_a_first_day_far_below_the_guess_is_not_spent_on_the_reference(cli):
    result = cli("select --period 1d -q 10 --journal job", input=stream(2, a_day=48))
    assert "ended before" not in result.stderr
    assert [period["picks"] for period in status(cli)["periods"]] == [10, 10]


def test_an_agent_that_cannot_fill_a_period_says_what_it_needs(cli):
    result = cli("select --period 1d -q 10 --batch 5 --journal job", input=stream(2))
    assert "in a period; use paced, or a smaller pool" in result.stderr


def days_table(days=4, a_day=80):
    count = days * a_day
    times = pd.date_range("2026-03-02", periods=count, freq=pd.Timedelta(days=1) / a_day)
    sizes = np.random.default_rng(0).normal(size=count).round(4)
    return pd.DataFrame({"id": [f"r{n}" for n in range(count)], "at": times, "size": sizes})


@pytest.mark.parametrize("order", [np.flip, np.random.default_rng(0).permutation])
def test_a_table_streams_in_time_order_however_it_is_sorted(cli, order):
    table = days_table()
    table.to_csv("sorted.csv", index=False)
    table.iloc[order(table.index)].to_csv("other.csv", index=False)
    picks = []
    for name in ("sorted", "other"):
        result = cli(f"select {name}.csv --period 1d -q 5 --journal {name}")
        assert "set back" not in result.stderr
        picks.append([ticket.id for ticket in read_journal(name).tickets])
    assert picks[0] == picks[1]
    assert len(picks[0]) == 20


def test_a_time_in_the_wrong_year_does_not_make_paced_wait_for_labels(cli):
    lines = [json.loads(line) | {"y": None} for line in stream(4, a_day=100).splitlines()]
    lines[250]["time"] += 365 * DAY
    text = "".join(json.dumps(line) + "\n" for line in lines)
    cli("select --period 1d -q 10 --journal job --no-pause", input=text)
    times = [ticket.time for ticket in read_journal("job").tickets]
    assert sum(2 * DAY <= time < 2.5 * DAY for time in times) < 10
    assert sum(2 * DAY <= time < 3 * DAY for time in times) == 10


def test_open_tickets_with_no_journal_are_said_to_be_gone(cli):
    days_table().to_csv("days.csv", index=False)
    assert "needs a --journal" in cli("select days.csv --period 1d -q 5").stderr
    assert "needs a --journal" not in cli("select days.csv --period 1d -q 5 --journal job").stderr


def test_status_shows_dates_from_before_2001(cli):
    times = pd.date_range("1996-05-07", periods=72, freq="h")
    pd.DataFrame({"at": times, "a": np.sin(range(72)), "label": [0, 1] * 36}).to_csv("old.csv")
    cli("select old.csv --target label --period 1d -q 2 --agent first --journal job")
    assert len(read_journal("job").tickets) == 6
    assert "1996-05-09" in cli("status job").stdout


def test_predictions_number_a_later_tables_rows_as_its_tickets_do(cli):
    table = days_table(days=2).drop(columns="id")
    table["label"] = np.where(table["size"] > 0, "yes", "no")
    for day in range(2):
        table[80 * day : 80 * day + 80].to_csv(f"day{day}.csv", index=False)
        cli(f"select day{day}.csv --period 1d -q 10 --journal job")
    for day in range(2):
        cli(f"export job --out out --predict day{day}.csv")
        ids = pd.read_csv("out/predictions.csv")["id"]
        assert list(ids) == list(range(80 * day, 80 * day + 80))
    labels = pd.read_csv("out/labels.csv")
    assert list(labels["size"]) == list(table["size"][labels["id"]])


@pytest.mark.parametrize("end", [{"period": "1min", "periods": 2}, {"deadline": "2min"}])
def test_a_default_line_up_has_paced_wherever_time_ends_a_budget(end):
    assert "paced" in Study("sensors", **end).cells[0].agents
    assert "paced" not in Study("sensors", agents="swap", **end).cells[0].agents
    for other in ({"shared": True}, {"rate": "100000/s"}):
        assert "paced" not in Study("sensors", **end, **other).cells[0].agents
    assert "paced" not in Study("sensors").cells[0].agents


@pytest.mark.parametrize("is_newest_first", [False, True])
def test_a_table_that_gains_a_row_does_not_stream_again(cli, is_newest_first):
    table = days_table()
    late = table[:1].assign(id="late", at=table["at"][0] + pd.Timedelta(minutes=1))
    before, after = table, pd.concat([table, late])
    if is_newest_first:
        before, after = table[:-1][::-1], table[::-1]
    for rows in (before, after):
        rows.to_csv("days.csv", index=False)
        cli("select days.csv --period 1d -q 5 --journal job")
    state = read_journal("job")
    assert state.cursor.offered == len(after)
    assert set(state.about["table"].values()) == {0}


def test_a_lines_time_may_be_a_field_of_its_element(cli):
    moved = with_field("seconds", float).splitlines(keepends=True)
    cli("select --period 1d -q 10 --seed 1 --journal plain", input=stream(4))
    options = "--period 1d -q 10 --seed 1 --time-column seconds --journal job"
    cli(f"select {options}", input="".join(moved[:100]))
    cli("select --journal job", input="".join(moved[100:]))
    plain, job = ([t.time for t in read_journal(name).tickets] for name in ("plain", "job"))
    assert job == plain


def with_field(name, value):
    """Four days of lines, each with a field that is a function of its time in place of that."""
    lines = list(map(json.loads, stream(4).splitlines()))
    for line in lines:
        line["x"][name] = value(line.pop("time"))
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.mark.parametrize(
    ("name", "value", "column"),
    [
        ("time_ms", lambda time: time * 1000, "time_ms"),
        ("time_ms", lambda time: (20_000 * DAY + time) * 1000, "TIME_MS"),
        ("day", lambda time: time / DAY, "day"),
        ("ts", lambda time: (20_000 * DAY + time) * 1000, "ts"),
        ("meta", lambda time: {"seen": 20_000 * DAY + time}, "meta.seen"),
    ],
)
def test_a_field_gives_the_times_that_a_column_of_its_name_would(name, value, column, cli):
    options = f"--period 1d -q 10 --rule margin --time-column {column} --journal job"
    result = cli(f"select {options}", input=with_field(name, value))
    assert "no field" not in result.stderr
    assert [period.picks for period in read_journal("job").periods()] == [10] * 4


@pytest.mark.parametrize(
    ("column", "fault"),
    [("typo", "has none in 'typo'"), ("stamp", "77000 in 'stamp' has no unit")],
)
def test_a_line_whose_field_gives_no_time_is_refused(column, fault, cli):
    options = f"--period 1d -q 10 --time-column {column} --journal job"
    result = cli(f"select {options}", input=with_field("stamp", lambda _: 77000), status=2)
    assert fault in result.stderr
    assert not read_journal("job").tickets


@pytest.mark.parametrize(
    "fields",
    [
        {"Date": "2024-05-07", "Time": "12:00"},
        {"day": 45419.5},
        {"at": 1715083200000},
        {"date": 202405071200},
        {"date": "20240507120000"},
    ],
)
def test_a_field_gives_the_moment_that_a_table_would(fields, cli):
    options = f"--period 1d -q 1 --agent first --time-column {next(iter(fields))} --journal job"
    cli(f"select {options}", input=json.dumps({"x": fields | {"size": 1.5}}))
    assert read_journal("job").clock.now == pd.Timestamp("2024-05-07 12:00Z").timestamp()


@pytest.mark.parametrize(("features", "used"), [("", ["a"]), ("--features day,a", ["day", "a"])])
def test_the_column_of_times_is_a_feature_only_if_it_is_named_as_one(features, used, cli):
    values = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame({"day": np.arange(200) // 50, "a": values, "y": values > 0})
    table.to_csv("t.csv", index=False)
    job = f"t.csv --target y --time-column day --period 1d -q 5 {features}"
    compared = cli(f"compare {job} --replay --periods 2 --agents first --runs 2 --jobs 1")
    assert f"{len(used)} feature" in compared.stdout
    cli(f"select {job} --journal job")
    state = read_journal("job")
    assert list(stored_schema(state).features_of(state.tickets[0].x)) == used


def test_an_interval_with_no_upper_end_runs_off_the_plot(cli):
    rng = np.random.default_rng(0)
    lines = []
    for number, x in enumerate(rng.normal(size=200)):
        line = {"x": [x], "y": 50 * x + rng.normal(0, 20), "time": number * DAY / 50}
        lines.append(json.dumps(line) + "\n")
    cli("select --period 1d -q 10 --task regression --journal job", input="".join(lines))
    state = read_journal("job")
    ax = Figure().subplots()
    journal_figures(state)[0].draw(ax)
    (band,) = ax.collections
    assert band.get_paths()[0].vertices[:, 1].max() == ax.get_ylim()[1] < state.quality.upper


def dated(counts):
    """A table with so many rows on each day, and no times of day."""
    sizes = np.random.default_rng(0).normal(size=sum(counts)).round(4)
    dates = np.repeat(pd.date_range("2024-03-01", periods=len(counts)), counts)
    return pd.DataFrame({"date": dates, "size": sizes, "label": sizes > 0})


def test_a_table_of_dates_alone_has_each_days_budget_spent_over_the_whole_day(cli):
    counts = [100, 600, 150, 900, 200]
    dated(counts).to_csv("days.csv", index=False)
    cli("select days.csv --period 1d -q 10 --rule margin --model logistic --journal job")
    state = read_journal("job")
    assert [period.picks for period in state.periods()] == [10] * 5
    ends = np.cumsum(counts)
    lasts = np.array([ticket.position for ticket in state.tickets[9::10]])
    assert (ends - lasts < np.divide(counts, 2)).all()


def test_rows_that_are_added_to_a_date_neither_renew_its_budget_nor_cost_the_next_days(cli):
    table = dated([100, 200, 100])
    table[:200].to_csv("days.csv", index=False)
    cli("select days.csv --period 1d -q 10 --rule margin --model logistic --journal job")
    table.to_csv("days.csv", index=False)
    cli("select days.csv --journal job")
    assert [period.picks for period in read_journal("job").periods()] == [10] * 3


def test_a_replay_of_dates_alone_has_the_times_that_select_gives_them(tmp_path):
    counts = [100, 180, 60, 150, 72, 160] * 3
    table = dated(counts)
    seconds = np.concatenate([np.arange(0, DAY, DAY // count) for count in counts])
    timed = table.assign(date=table["date"] + pd.to_timedelta(seconds, "s"))
    job = {"period": "1d", "periods": 6, "budget": 5, "pool_size": 120, "model": "logistic"}
    picks = []
    for number, rows in enumerate([table, timed]):
        rows.to_csv(path := tmp_path / f"{number}.csv", index=False)
        study = Study(data=str(path), target="label", replay=True, agents="paced", **job)
        picks.append(study.replay(0).trace.selections())
    assert picks[0]["item"].tolist() == picks[1]["item"].tolist()
    assert picks[0]["selected"].tolist() == pytest.approx(picks[1]["selected"].tolist())


def test_monthly_dates_spend_periods_that_drift_against_them(cli):
    table = dated([100, 180, 60, 150] * 3)
    months = pd.date_range("2024-01-01", periods=12, freq="MS")
    table["date"] = months[table["date"].factorize()[0]]
    table.to_csv("months.csv", index=False)
    cli("select months.csv --period 31d -q 5 --rule margin --model logistic --journal job")
    assert len(read_journal("job").tickets) >= 0.9 * 12 * 5


def test_a_quoted_compact_date_is_a_lines_date(cli):
    cli("select --period 1d -q 1 --agent first --journal job", input='{"x": 1, "time": "20240507"}')
    assert read_journal("job").clock.now == pd.Timestamp("2024-05-07", tz="UTC").timestamp()


def test_late_rows_leave_no_period_called_empty(cli):
    table = dated([100] * 4)
    table[:300].to_csv("days.csv", index=False)
    cli("select days.csv --period 1d -q 5 --rule margin --model logistic --journal job")
    late = table[100:140].assign(size=lambda rows: rows["size"] + 0.5)
    pd.concat([table, late]).to_csv("days.csv", index=False)
    assert "went by" not in cli("select days.csv --journal job").stderr
    assert [period.picks for period in read_journal("job").periods()] == [5] * 4


def test_the_last_line_counts_the_tickets_that_expired(cli):
    dated([100] * 2).drop(columns="label").to_csv("days.csv", index=False)
    result = cli("select days.csv --period 1d -q 5 --expiry 1min --rule margin --journal job")
    assert "10 tickets expired without a label" in result.stderr
