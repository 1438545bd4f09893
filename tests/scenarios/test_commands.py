import json
import os
import re
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest

from poolstream.scenarios import Study
from poolstream.scenarios.cli import COMMANDS
from poolstream.sim import Trace
from tests.conftest import COMMAND, interruptible, python

SMALL = "iris -m 10 -q 4 --model naive-bayes --rule margin --jobs 1"


def test_help_lists_every_command_without_loading_numpy(cli):
    code = """
import sys
from poolstream.scenarios.cli import main
main(["--help"], standalone_mode=False)
print("numpy" in sys.modules)
"""
    *shown, loaded = python(code).split()
    assert (set(COMMANDS) <= set(shown), loaded) == (True, "False")
    for name in COMMANDS:
        about, options = cli(f"{name} --help").stdout.split("Options:")
        assert "--help" in options
        assert "    " not in about


def test_compare_prints_the_data_the_theory_and_a_verdict(cli):
    shown = cli(f"compare {SMALL} --runs 3 --label-time 40s --label-cost 0.5 --detail").stdout
    for phrase in (
        "150 rows, 4 features, 3 classes",
        "swap (exact), 3 runs",
        "went round the table",
        "too early to choose",
    ):
        assert phrase in shown
    assert [line.split()[3] for line in shown.splitlines() if "elements observed" in line][:2] == [
        "10",
        "50",
    ]


@pytest.mark.slow
def test_json_is_all_that_is_printed_even_if_a_rule_prints(cli, tmp_path):
    (tmp_path / "chatty.py").write_text(
        "def fit(history):\n    print('hello')\n    return lambda xs: xs[:, 0]\n"
    )
    command = [
        *COMMAND,
        "compare",
        *SMALL.split(),
        "--rule",
        "chatty:fit",
        "--runs",
        "2",
        "--jobs",
        "2",
        "--json",
    ]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    swap = result["agents"]["swap"]
    assert (swap["runs"], swap["selected"]["median"], result["data"]["rows"]) == (2, 4, 150)
    assert {"accuracy", "observed", "duration"} <= swap.keys()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare iris -m 5 -q 6", "budget 6 is more than pool_size 5"),
        ("compare iris --label-time soon", "label_time: 'soon' is not a duration"),
        ("compare table.csv --target lable", "no column 'lable'; did you mean 'label'"),
        ("compare nowhere.csv --target y", "no such file"),
        ("compare digit", "did you mean 'digits'"),
        ("compare iris --model svm --rule entropy", "needs probabilities"),
        ("compare iris --model nowhere:model", "cannot load"),
        ("compare iris --agents general -m 100 -q 10", "2e+16"),
        (f"compare {SMALL} --rule rules:blank --agents swap", "NaN score"),
        (f"compare {SMALL} --out table.csv", "is a file"),
        ("run bad.toml", "straight quotes"),
        ("run sensors --target y", "unknown setting 'target'; it is for labelling"),
        ("plot table.csv", "not a poolstream trace"),
        ("replay .", "does not hold"),
        ("estimate table.csv", "--column"),
        ("estimate table.csv --column x", "line 4: 2 is not from 0 to 1"),
        ("select --agent pool", "use swap"),
    ],
)
def test_bad_input_exits_with_2_and_a_short_message(cli, tmp_path, line, message):
    (tmp_path / "table.csv").write_text("x,label\n" + "0,a\n1,b\n2,a\n" * 5)
    (tmp_path / "bad.toml").write_text("label_time = 40s")
    (tmp_path / "rules.py").write_text(
        "def blank(history):\n    return lambda xs: xs[:, 0] * float('nan')\n"
    )
    result = cli(line, status=2)
    assert message in result.stderr
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


@pytest.mark.slow
def test_a_stored_study_replays_plots_and_extends(cli, tmp_path):
    cli(f"compare {SMALL} --agents pool,swap --runs 2 --label-time 9s --out out")
    cli("replay out --run 1 --trace run.jsonl")
    stored = pd.read_csv(tmp_path / "out" / "runs.csv").iloc[-1]
    assert (
        sum(e.count for e in Trace.load(tmp_path / "run.jsonl").of("watch")) == stored["observed"]
    )
    for line in ("plot out --out f.svg", "plot run.jsonl", "plot run.jsonl --chrome run.json"):
        assert all((tmp_path / name).stat().st_size > 1000 for name in cli(line).stdout.split())
    assert json.loads(cli("run out --runs 3 --jobs 1 --json").stdout)["agents"]["swap"]["runs"] == 3
    assert "swap (exact), 3 runs" in cli("run out --detail").stdout


def test_a_scenario_file_finds_its_data_and_code_beside_it(cli, tmp_path):
    (folder := tmp_path / "job").mkdir()
    (folder / "t.csv").write_text("x,y\n" + "0,a\n1,b\n2,a\n" * 5)
    (folder / "beside.py").write_text("def fit(history):\n    return lambda xs: xs[:, 0]\n")
    text = 'Data = "t.csv"\r\ntarget = "y"\r\nrule = "beside:fit"\r\n'
    text += 'pool-size = 5\r\nbudget = 2\r\nprecision = "1%"'
    (folder / "s.toml").write_bytes(text.encode("utf-8-sig"))
    assert json.loads(cli("run job/s.toml --runs 1 --jobs 1 --json").stdout)["data"]["rows"] == 15


def test_plan_and_audit(cli, tmp_path):
    found = json.loads(cli(f"plan {SMALL} --deadline 1h --runs 3 --out p --json").stdout)
    assert (found["best_exact"]["agent"], found["reference"]["pool_size"]) == ("swap", 10)
    assert "Recommended" in (tmp_path / "p" / "report.html").read_text()
    shown = cli("audit sensors --agents swap,first --pairs 120 --alpha 0.001 --jobs 1").stdout
    assert "swap: no difference found in 120 pairs" in shown
    assert "first: differs" in shown


COINS = "0\n1\n" * 50


@pytest.mark.parametrize(
    ("line", "content"),
    [
        ("", COINS),
        ("", "\ufeffwon\r\n\r\n" + "false\r\nTRUE\r\n" * 50),
        ("--column Won", "run;won\n" + "7;0,0\n7;1,0\n" * 50),
        ("file", "Results of May\nwon\n" + COINS),
        ("file", "0 1 " * 50),
        ("file --column 2", "7,0\n7,1\n" * 50),
    ],
    ids=range(6),
)
def test_estimate_reads_a_pipe_a_file_or_a_column(cli, tmp_path, line, content):
    (tmp_path / "file").write_text(content)
    found = json.loads(cli(f"estimate {line} --json", input=content).stdout)
    assert (found["n"], found["mean"], found["lower"]) == (100, 0.5, pytest.approx(0.3411153410))


@pytest.mark.parametrize(
    "content",
    [
        "0.5\nNaN\n",
        "nan\n",
        "0,5\n",
        "0.5\nhalf\n",
        "1.2\n",
        "timeout\nerror\n",
        "1 0.5\n0 0.5\n",
        "inf\n",
    ],
)
def test_estimate_names_the_line_of_a_bad_value(cli, content):
    assert f"line {content.count(chr(10))}" in cli("estimate", input=content, status=2).stderr


def test_estimate_stops_when_precise_and_says_when_it_cannot(cli):
    for method in ("auto", "gavalda", "dklr"):
        found = json.loads(
            cli(f"estimate --precision 10% --method {method} --json", input=COINS * 100).stdout
        )
        assert (found["stopped"], found["n"] < 5000) == ("precision", True)
    assert "not reached" in cli("estimate --precision 5% --max-values 50", input="0\n" * 99).stdout
    assert json.loads(cli("estimate --json", input="").stdout)["mean"] is None


DRIFTING = "1\n0\n" * 1000 + "0\n" * 3000  # The mean is 0.2, and 0.5 at the start.


@pytest.mark.parametrize(
    "line",
    [
        "file --precision 10%",
        "--column 1 --precision 10%",
        "file --max-values 500",
        "file --method hoeffding --max-values 500",
        "file --method dklr --precision 20%",
    ],
)
def test_estimate_is_not_misled_by_the_order_of_a_file(cli, tmp_path, line):
    (tmp_path / "file").write_text(DRIFTING)
    found = json.loads(cli(f"estimate {line} --json", input=DRIFTING).stdout)
    assert found["lower"] < 0.2 < found["upper"] < 0.35


def test_estimate_shuffles_a_file_on_standard_input(tmp_path):
    (tmp_path / "file").write_text(DRIFTING)
    with open(tmp_path / "file") as file:
        printed = subprocess.check_output(
            [*COMMAND, "estimate", "--precision", "10%", "--json"], stdin=file
        )
    found = json.loads(printed)
    assert found["lower"] < 0.2 < found["upper"] < 0.35


def test_estimate_checks_the_values_of_a_file_that_it_does_not_take(cli, tmp_path):
    (tmp_path / "file").write_text(COINS + "7\n8\n")
    assert "line 101: 7 is not from 0 to 1" in cli("estimate file --max-values 5", status=2).stderr


def test_estimate_says_what_it_assumes_of_a_pipe(cli):
    assert "assumes that the pipe's values are independent" in cli("estimate", input=COINS).stdout
    assert "assumes" in json.loads(cli("estimate --json", input=COINS).stdout)["order"]


def test_estimate_gives_no_upper_bound_on_an_unbounded_mean(cli):
    costs = "\n".join(map(str, np.random.default_rng(0).pareto(2, 500)))
    found = json.loads(cli("estimate --range 0 inf --clip 9 --json", input=costs).stdout)
    assert (found["upper"], len(found["others"])) == (None, 3)


def test_ctrl_c_prints_the_current_estimate():
    child = interruptible(
        [*COMMAND, "estimate", "--json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    child.stdin.write(COINS.encode() * 2000)  # More than a pipe holds, so it has begun to read.
    child.stdin.flush()
    child.send_signal(signal.SIGINT)
    found = json.loads(child.stdout.read())
    assert (child.wait(), found["stopped"], found["n"] > 1000) == (0, "interrupt", True)


def test_rules_in_files_of_the_same_name_stay_apart(cli, tmp_path):
    for folder, sign in (("up", "+"), ("down", "-")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "twin.py").write_text(
            f"fit = lambda history: lambda xs: {sign}xs[:, 0]"
        )
    study = Study(
        data="iris", agents="pool", sweep={"rule": ["up/twin.py:fit", "down/twin.py:fit"]}
    )
    highest, lowest = (study.replay(0, cell=cell).output[0][0][0] for cell in (0, 1))
    assert highest > 7 > 5 > lowest


def test_the_command_line_overrides_variants(cli, tmp_path):
    (tmp_path / "s.toml").write_text('data = "iris"\nagents = "first"\n[variants.a]\nbudget = 4')
    (cell,) = json.loads(cli("run s.toml --budget 6 --runs 1 --jobs 1 --json").stdout)["cells"]
    assert cell["agents"]["first"]["selected"]["mean"] == 6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a = " + "[" * 1000 + "]" * 1000, "nested"),
        ("rate = " + "[" * 100 + "]" * 100, "nested"),
        ("a." * 60_000 + "a = 1", "nested"),
        ('"a" . ' * 60_000 + "a = 1", "nested"),
        ("seed = " + "9" * 5000, "too many digits"),
    ],
    ids=range(5),
)
def test_a_scenario_file_past_all_reason_is_refused_at_once(cli, tmp_path, content, message):
    (tmp_path / "s.toml").write_text(content)
    assert message in cli("run s.toml", status=2).stderr


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("rate", "1e-300/s for 1s, 0/s for 1e300s"),
        ("rate", "1e-300/s for 1s, 0/s for 1s"),
        ("rate", "1e-320"),
        ("label-cost", "1e308"),
        ("label-spread", "1e200"),
    ],
)
def test_a_number_too_extreme_to_simulate_is_refused_by_its_option(cli, flag, value):
    message = cli(f"compare {SMALL} --{flag}", value, status=2).stderr
    assert message.startswith(f"Error: {flag.replace('-', '_')}: ")


def test_output_in_an_encoding_that_lacks_a_letter_still_prints(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "0,Łódź\n1,b\n2,Łódź\n" * 5, "utf-8")
    job = [
        "compare",
        tmp_path / "t.csv",
        *["--target", "y", "-m", "5", "-q", "2", "--runs", "1", "--jobs", "1"],
    ]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    shown = subprocess.run([*COMMAND, *job], capture_output=True, check=True, env=env).stdout
    assert "\\u0141ód\\u017a" in shown.decode("cp1252")


def test_a_list_of_rules_is_compared_in_one_table(cli):
    line = "compare iris --rule margin,cover -m 12 -q 4 --agents swap --runs 3 --jobs 1 --out both"
    printed = cli(line).stdout
    assert re.search(r"(?s)\nswap +margin .*\nswap +cover ", printed)
    assert re.search(r"For swap, rule .* accuracy \((margin over cover|cover over margin)", printed)
    assert cli("run both").stdout == printed


def test_estimate_gives_a_narrow_interval_enough_digits(cli):
    values = "\n".join(map(str, np.random.default_rng(0).normal(28_000, 0.01, 2000)))
    line = "estimate --range 27999 28001"
    found = json.loads(cli(line, "--json", input=values).stdout)
    lower, upper = map(
        float, re.search(r"interval (\S+) to (\S+);", cli(line, input=values).stdout).groups()
    )
    assert upper - lower == pytest.approx(found["upper"] - found["lower"], rel=0.1)
    assert "at most 0.1%" in cli(line, input=values).stdout
