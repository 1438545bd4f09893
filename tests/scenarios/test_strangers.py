"""A study folder from someone else runs no code, and changes no file outside itself."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.scenarios import Study

CODE = """
import pathlib
pathlib.Path(__file__).with_name("ran").touch()
def fit(history):
    return lambda xs: xs[:, 0]
"""
JOB = {"data": "iris", "agents": "first", "pool_size": 6, "budget": 3, "runs": 1, "jobs": 1}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    out = tmp_path_factory.mktemp("original")
    Study(out=out, sweep={"seed": [0]}, **JOB).run()
    return out


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "theirs")


def edit(folder, change):
    manifest = json.loads((folder / "study.json").read_text())
    change(manifest)
    (folder / "study.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("command", ["run", "replay"])
@pytest.mark.parametrize(
    "given",
    [
        {"rule": "theirs_code:fit"},
        {"model": "theirs_code:fit"},
        {"agents": ["first", "theirs_code:fit"]},
        {"sweep": {"rule": ["theirs_code:fit"]}},
        {"variants": {"a": {"model": "theirs_code.py:fit"}}},
        None,
    ],
    ids=["rule", "model", "agent", "sweep", "variant", "scenario"],
)
def test_code_that_a_folder_names_is_refused_by_name(cli, folder, command, given):
    (folder / "theirs_code.py").write_text(CODE)
    edit(folder, lambda manifest: manifest.update(folders=[str(folder)] * 2))
    if given is None:
        edit(folder, lambda manifest: manifest.update(scenario="theirs_code:fit"))
    else:
        edit(folder, lambda manifest: manifest["given"].update(given))
    message = cli(command, folder, status=2).stderr
    assert ("theirs_code" in message, "--trust" in message) == (True, True)
    assert not (folder / "ran").exists()


def test_trust_lets_it_load(cli, tmp_path):
    (tmp_path / "my_own_code.py").write_text(CODE)
    Study(rule="my_own_code:fit", out="mine", **JOB).run()
    with pytest.raises(InputError, match="trust"):
        Study.from_folder("mine")
    assert "finished" in cli("replay mine --trust").stdout
    assert "2 runs" in cli("run mine --trust --runs 2 --jobs 1").stdout


@pytest.mark.parametrize("key", ["cluster", "out", "loader", "jobs"])
@pytest.mark.slow
def test_a_folder_cannot_say_where_or_how_it_runs(cli, folder, tmp_path, key):
    edit(folder, lambda manifest: manifest["effort"].update({key: str(tmp_path / "elsewhere")}))
    cli("run --jobs 1", folder)
    edit(folder, lambda manifest: manifest["given"].update({key: str(tmp_path / "elsewhere")}))
    assert f"unknown setting {key!r}" in cli("run", folder, status=2).stderr
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.slow
def test_workers_import_nothing_from_the_folder_that_they_are_started_in(folder):
    for name in ("loky", "cloudpickle", "numpy", "pickle"):
        (folder / f"{name}.py").write_text(CODE)
    command = [sys.executable, "-P", "-m", "poolstream.scenarios.cli", "run", ".", "--runs", "2"]
    subprocess.run([*command, "--jobs", "2"], cwd=folder, check=True, capture_output=True)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    "name", [".lock", "runs.jsonl", "runs.csv", ".runs.csv.draft", "figures/frontier.png"]
)
@pytest.mark.slow
def test_nothing_is_written_through_a_link(cli, folder, tmp_path, link, name, monkeypatch):
    monkeypatch.setattr("poolstream.scenarios.report.page.render", lambda *_, **__: "")
    monkeypatch.setattr("poolstream.scenarios.report.figures.Picture.file", lambda *_: b"picture")
    content = (folder / "runs.jsonl").read_bytes() + b"mine"
    (victim := tmp_path / "victim").write_bytes(content)
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).unlink(missing_ok=True)
    link(victim, folder / name)
    refused = link is os.symlink and name in (".lock", "runs.jsonl")
    cli("run --runs 2 --jobs 1", folder, status=2 if refused else 0)
    cli("plot", folder)
    assert victim.read_bytes() == content


def test_pictures_stay_in_the_folder(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("poolstream.scenarios.report.figures.Picture.file", lambda *_: b"picture")
    (outside := tmp_path / "outside").mkdir()
    (folder / "figures").symlink_to(outside)
    assert "symbolic link" in cli("plot", folder, status=2).stderr
    (folder / "figures").unlink()
    (folder / "figures" / "sweep-").mkdir(parents=True)
    edit(
        folder, lambda manifest: manifest["cells"][0].update(parameters={"/../../../outside/x": 1})
    )
    cli("plot", folder)
    assert not list(outside.iterdir())


def test_escape_codes_stay_visible_text(cli, tmp_path):
    odd, shown = "a\x1b[2Jb", r"a\x1b[2Jb"
    pd.DataFrame({"x": range(20), odd: [odd, "b"] * 10}).to_csv(f"{odd}.csv", index=False)
    variants = '[variants."a\\u001b[2Jb"]\nfeatures = "x"\n[variants.c]\nfeatures = "x"\nrate = 2'
    (tmp_path / "s.toml").write_text(variants)
    job = ["--data", f"{odd}.csv"]
    job += [*["-m", "6", "-q", "3", "--agents", "first", "--runs", "1", "--jobs", "1"]]
    texts = [cli("run s.toml --out out --target", odd, *job, color=True).stdout]
    texts.append(cli("run s.toml --target none", *job, status=2, color=True).stderr)
    cli("plot out --out f.svg")
    files = ("out/runs.csv", "out/report.html", "f.svg")
    texts += [(tmp_path / name).read_text() for name in files]
    assert [("\x1b" in text, shown in text) for text in texts] == [(False, True)] * 5
