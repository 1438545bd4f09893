"""Writes docs/options.md from the options' declarations: python -m tests.options_page"""

from pathlib import Path

from poolstream.scenarios.builtin import find_scenario
from poolstream.scenarios.planning.limits import Goal
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.settings import Effort, Settings, StaffEntry

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
INTRODUCTION = """# Options

`pool_size` in a scenario file or in Python is `--pool-size` on the command line. Durations are
written like `40s`, `1.5min` or `1h30m`, and shares like `0.05` or `5%`. Lists take commas.

`label_time`, `hold`, `think` and `max_wait` also take a list of durations, or any distribution of
`scipy.stats`. Its shapes are plain numbers, and `scale` and `loc` are given by name. Spellings that
scipy would misread, such as `expon(40s)` and `uniform(20s, 60s)`, are refused. `expon(scale=40s)`
and `gamma(2, scale=20s)` have a mean of 40 s, and `lognorm(0.5, scale=40s)` that median.
`uniform(loc=20s, scale=40s)` runs from 20 s to 60 s. `norm(40s, 5s)` needs no names.
"""
OTHER_SCENARIOS = ["offers", "promotion", "sensors", "trial", "theorem6", "theorem12", "theorem15"]


def rows_of(options):
    rows = []
    for name, option in options.items():
        names = f"`{name}`, `{option.short}`" if option.short else f"`{name}`"
        default = option.shown_default and f"`{option.shown_default}`"
        rows.append(f"| {names} | {default} | {option.help} |")
    return rows


def section(title, options):
    heading = [f"## {title}", "", "| Option | Default | |", "|---|---|---|"]
    return "\n".join([*heading, *rows_of(options), ""])


def own_options(scenario):
    """Those that a scenario adds, or gives another default."""
    common = Settings.declared() | Format.declared()
    declared = find_scenario(scenario).options.declared()
    return {name: option for name, option in declared.items() if common.get(name) != option}


def page():
    groups = {
        "Every scenario": Settings,
        "Runs": Effort,
        "Each [[staff]]": StaffEntry,
        "Files": Format,
        "Plans": Goal,
    }
    sections = [section(title, group.declared()) for title, group in groups.items()]
    sections.append(section("Labelling", own_options("labelling")))
    rows = []
    for name in OTHER_SCENARIOS:
        rows += [f"| `{name}` {row}" for row in rows_of(own_options(name))]
    heading = ["## Other scenarios", "", "| Scenario | Option | Default | |", "|---|---|---|---|"]
    sections.append("\n".join([*heading, *rows, ""]))
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
