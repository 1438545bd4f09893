"""Writes docs/options.md from the options' declarations: python -m tests.options_page"""

from pathlib import Path

from poolstream.scenarios.builtin import find_scenario
from poolstream.scenarios.planning.options import Goal
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.settings import Effort, Settings, StaffEntry

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
INTRODUCTION = """# Options

`pool_size` in a scenario file or in Python is `--pool-size` on the command line. Durations are
written like `40s`, `1.5min` or `1h30m`, and shares like `0.05` or `5%`. Lists take commas.

`label_time`, `hold`, `think` and `max_wait` also take a list of durations, or any distribution of
`scipy.stats`. Its shapes are plain numbers, and `scale` and `loc` are given by name. Spellings that
scipy would misread, such as `expon(40s)` and `uniform(20s, 60s)`, are refused.

| Written | Means |
|---|---|
| `expon(scale=40s)` | Exponential, with a mean of 40 s |
| `gamma(2, scale=20s)` | Gamma of shape 2, with a mean of 40 s |
| `lognorm(0.5, scale=40s)` | Lognormal, with a median of 40 s |
| `uniform(loc=20s, scale=40s)` | Uniform from 20 s to 60 s |
| `norm(40s, 5s)` | Normal, by its mean and standard deviation. It needs no names. |
"""


def section(title, options):
    rows = []
    for name, option in options.items():
        names = f"`{name}`, `{option.short}`" if option.short else f"`{name}`"
        default = option.shown_default and f"`{option.shown_default}`"
        rows.append(f"| {names} | {default} | {option.help} |")
    return "\n".join([f"## {title}", "", "| Option | Default | |", "|---|---|---|", *rows, ""])


def page():
    groups = {
        "Every scenario": Settings,
        "Runs": Effort,
        "Each [[staff]]": StaffEntry,
        "Files": Format,
        "Plans": Goal,
    }
    sections = [section(title, group.declared()) for title, group in groups.items()]
    common = Settings.declared() | Format.declared()
    for name in (
        "labelling",
        "promotion",
        "sensors",
        "trial",
        "theorem6",
        "theorem12",
        "theorem15",
    ):
        declared = find_scenario(name).options.declared()
        sections.append(section(name, {k: v for k, v in declared.items() if common.get(k) != v}))
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
