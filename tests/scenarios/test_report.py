import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from poolstream.scenarios import Study
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.reproduce import command

NASTY = "<script>document.title='run'</script>$\\x$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    frame = pd.DataFrame({"x": np.arange(40) % 7, "=1+1": [NASTY, "@b"] * 20})
    settings = {"pool_size": 8, "budget": 3, "label_time": 5, "runs": 3, "jobs": 1}
    Study(data=frame, target="=1+1", variants={NASTY: {}, "-2+3": {}}, out=out, **settings).run()
    return out


def test_the_page_is_self_contained_and_keeps_users_text_as_text(folder):
    page = BeautifulSoup((folder / "report.html").read_text(), "html.parser")
    assert not page.find("script")
    assert NASTY in page.get_text()
    assert [h.get_text() for h in page("h2")] == ["Recommendation", "Why", "Detail"]
    assert 2 <= len(page.select("body > figure")) <= 4 < len(page.select("details figure"))
    addresses = [tag.get("src") or tag.get("href") for tag in page.select("[src], [href]")]
    assert len(addresses) > 8
    assert [address for address in addresses if not address.startswith("data:")] == ["run.html"]


def test_no_cell_of_the_csv_is_a_formula(folder):
    runs = pd.read_csv(folder / "runs.csv")
    assert (set(runs["target"]), set(runs["variant"])) == ({"'=1+1"}, {NASTY, "'-2+3"})


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_shows_the_page(folder, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    address = (folder / "report.html").as_uri()
    shown = subprocess.run(
        ["chromium", *flags, f"--user-data-dir={tmp_path}", address], capture_output=True, text=True
    )
    assert "<title>poolstream: labelling</title>" in shown.stdout
    assert "too few runs to judge" in shown.stdout


@pytest.mark.parametrize(
    "more", [{"shared": True}, {"sweep": {"batch": [1, 2]}, "variants": {"a b": {"seed": 4}}}]
)
def test_the_reproducing_command_reproduces(cli, capsys, more):
    results = Study(
        "theorem13", agents=["pool", "swap"], label_time="1 min", runs=2, jobs=1, **more
    ).results()
    first, *script = command(results).splitlines()
    if script:
        assert first == "python - <<'END'"
        exec("\n".join(script[:-1]).replace(".results()", ".results(jobs=1)"), {})
        shown = capsys.readouterr().out
        assert shown.partition("more runs")[0] == f"{results}\n".partition("more runs")[0]
    else:
        found = json.loads(cli("", *shlex.split(first)[1:], "--json", "--jobs", 1).stdout)
        assert found == as_json(results)


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        ("compare --target 1", "agaricus-lepiota.data", "8,124 rows"),
        (
            "run promotion --data",
            "lastfm_asia_edges.csv",
            "7,624 nodes and 27,806 undirected edges",
        ),
        ("run sensors --data", "molene_temperature.csv", "744 readings at 51 sites"),
    ],
)
@pytest.mark.slow
def test_each_scenario_reports_on_its_public_file(cli, shared_data, tmp_path, line, name, expected):
    cli(
        line,
        shared_data / name,
        *["-m", "20", "-q", "4", "--runs", "2", "--jobs", "1", "--out", "out"],
    )
    assert re.search(expected, (tmp_path / "out" / "report.html").read_text())
