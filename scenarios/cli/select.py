import json
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from poolstream.agents import InputError, Live, read_journal
from poolstream.agents.elements import Pair
from poolstream.agents.rules import Standardise
from poolstream.agents.text import visible
from poolstream.scenarios import values as v
from poolstream.scenarios.cli.flags import flags, given
from poolstream.scenarios.cli.pipe import Pipe, Reading
from poolstream.scenarios.live.label_studio import Desk, Project
from poolstream.scenarios.live.lines import Lines
from poolstream.scenarios.models import Modelling, Recipe, Representing
from poolstream.scenarios.options import Use, option
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import Task
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.lineup import lineup, require_taken
from poolstream.scenarios.studies.loading import Loader, explained

_SIZES = ("pool_size", "budget", "batch", "lag", "reference", "hold", "patience", "seed")
_OF_THE_MODEL = ("model", "raw", "trained", "warmup", "task", "categorical", "embed")


@dataclass(frozen=True, eq=False)
class Selecting(Representing, Modelling):
    agent: Any = option(
        "swap", v.thing, "A stream agent, by name or as module:object.", use=Use.CODE
    )
    classes: list[str] = option([], v.several(v.text), "All labels, for scikit-activeml's rules.")
    period: float | None = option(
        None, v.positive(v.duration), "The budget renews after this long, for ever: 1d."
    )
    expire: float | None = option(
        None, v.positive(v.duration), "Stop waiting for a label after this long: 2h."
    )
    wait_forever: bool = option(False, v.flag, "Stay exact, though a wait may then never end.")
    initial_file: str | None = option(None, v.thing, "A table of labelled rows to start from.")
    target: str | None = option(None, v.text, "Its column of labels, if that is not 'label'.")
    journal: str | None = option(None, v.thing, "A file that lets the run survive a crash.")
    input: str | None = option(
        None,
        v.choice("continues", "restarts"),
        "On resuming: the input continues where it stopped, or restarts from its first element.",
    )
    pause: bool | None = option(
        None, v.flag, "Read no input while picks wait for labels; by default, if it is a file."
    )
    salvage: bool = option(False, v.flag, "Go on from a journal that was cut short.")
    label_studio: str | None = option(
        None, v.text, "A project to label picks in: http://localhost:8080/projects/1."
    )
    poll: float = option("5s", v.positive(v.duration), "How often to ask Label Studio for labels.")

    def __post_init__(self) -> None:
        if self.journal is None and (self.label_studio or self.pause):
            raise InputError("labels that come from outside the pipe need a --journal")
        if self.target and not self.initial_file:
            raise InputError("target has no effect without --initial-file")


@click.command()
@flags(Settings, only=_SIZES)
@flags(Selecting)
@flags(Format)
def command(**options: Any) -> None:
    """\b
    Lines in:   {"x": ELEMENT}  or  {"ticket": 1, "y": LABEL}  or  {"ticket": 1, "skip": true}
    Lines out:  {"ticket": 1, "position": 512, "x": ELEMENT}  and at last  {"done": true, ...}"""
    of_the_model = given({name: options[name] for name in _OF_THE_MODEL})
    own, format = Selecting.take(options), Format.take(options)
    sizes, output, lines = Settings.parse(options), sys.stdout, Lines(sys.stdin.buffer)
    if not own.initial_file:
        format.require_only(why="there is no --initial-file")
    with redirect_stdout(sys.stderr), explained("select stopped"), ExitStack() as stack:
        stack.callback(lines.close)
        own = Loader().settings(own)
        task = Task(own.task) if own.task else None
        recipe = Recipe(own, task, is_embedded=bool(own.embed), may_refer=sizes.reference != 0)
        prepare = Standardise(own.categorical, embed=own.embedder())
        if prepare.embed is not None:
            prepare.embed([""])  # A model that is not there must fail now, not at the first fit.
        classes, is_regression = list(map(_label, own.classes)), recipe.task is Task.REGRESSION
        rule, _ = recipe.build(prepare, classes)
        (entrant,) = lineup(replace(sizes, agents=[own.agent]), {})
        require_taken(sizes, [entrant])
        agent, desk = entrant.agent(rule, sizes), None
        if own.label_studio:
            project = Project(own.label_studio)
            desk = Desk(project, _warn, classes, is_regression=is_regression, every=own.poll)
            desk.check()
        live = Live(
            agent,
            sizes.seed,
            own.journal,
            hold=sizes.hold,
            period=own.period,
            expire=own.expire,
            known=_starting(own, format, recipe.task, lines),
            wait_forever=own.wait_forever,
            on_drift=_warn,
            on_warning=_warn,
            salvage=own.salvage,
        )
        stack.enter_context(live)
        live.describe({"options": of_the_model, "task": str(recipe.task), "classes": classes})
        reading = Reading(
            resumed=own.input,
            pause=own.pause,
            categorical=own.categorical,
            is_regression=is_regression,
            journal=own.journal,
            hold=sizes.hold,
            period=own.period,
            expire=own.expire,
        )
        pipe = Pipe(live, lines, output, _warn, reading, desk)
        if desk is not None:
            stack.callback(desk.stop)
            desk.start(live)
        status = pipe.run()
    if status:
        raise SystemExit(status)


def _starting(own: Selecting, format: Format, task: Task, lines: Lines) -> list[Pair]:
    """A run that is resumed has its starting labels in its journal."""
    if not own.initial_file:
        return []
    if own.journal and Path(own.journal).is_file() and Path(own.journal).stat().st_size:
        if not own.salvage and not read_journal(own.journal).ledger.known:
            raise InputError(f"{own.journal} began without starting labels, and takes none now")
        return []
    from poolstream.scenarios.live.starting import read_starting

    like = lines.first_element()
    if like is None:
        raise InputError("the input has no element, to which the starting rows could be matched")
    return read_starting(own.initial_file, format, own.target, task, like, own.categorical)


def _label(word: str) -> Any:
    """A class as it would stand in the input: 3 is a number, and spam is text."""
    try:
        return json.loads(word)
    except ValueError:
        return word


def _warn(message: str) -> None:
    click.echo(visible(message), err=True)
