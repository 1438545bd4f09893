"""The labelling scenario: a table as a stream, a model as the rule, and held-out rows as judge."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, identities, item
from poolstream.agents.errors import InputError
from poolstream.agents.rule import UNLABELLED
from poolstream.agents.rules import Learner
from poolstream.agents.rules.models.features import as_given
from poolstream.agents.seeds import generator, model_seed
from poolstream.scenarios import values as v
from poolstream.scenarios.builtin.labelling.about import about, facts
from poolstream.scenarios.builtin.labelling.holdout import Holdout
from poolstream.scenarios.builtin.labelling.outcomes import Judge, Outcomes
from poolstream.scenarios.builtin.labelling.rows import TableRows
from poolstream.scenarios.builtin.labelling.settings import LabellingSettings, TableSource
from poolstream.scenarios.builtin.recording import (
    Recording,
    follows_clock,
    has_shifts,
    recording_of,
)
from poolstream.scenarios.datasets import BUILT_IN, built_in, is_built_in
from poolstream.scenarios.job import Job
from poolstream.scenarios.readers.dataset import Dataset, make_dataset, read_labelled
from poolstream.scenarios.readers.known import read_known, read_unlabelled
from poolstream.scenarios.scenario import Scenario, Trial, digest
from poolstream.scenarios.schema import Content, Task
from poolstream.scenarios.settings import Settings, arrivals_at
from poolstream.scenarios.studies.loading import explained
from poolstream.sim import Feed, LabelNoise, Timestamps

_MOST_SCORED = 10_000
"""A trained model is scored as it is on at most this many random rows."""

_NOT_OF_LEARNER = {"rule", *Settings.declared(), *TableSource.declared()}
_OF_LEARNER = sorted(LabellingSettings.declared().keys() - _NOT_OF_LEARNER | {"period"})
"""The settings that may shape the final model or its starting labels, among cells of one table."""


class Labelling(Scenario):
    """Which rows of a table to pay for, judged by a model on held-out rows."""

    options = LabellingSettings
    reads = TableSource
    settings: LabellingSettings
    about: list[str]

    @classmethod
    def load(cls, source: TableSource) -> TableRows:
        data = _read(source)
        known = None
        if source.initial_file is not None:
            known = read_known(source.initial_file, source, data)
        unlabelled = None
        if source.reference_file is not None:
            unlabelled = read_unlabelled(source.reference_file, source, data)
        rows = TableRows(data, known, source.embedder(), unlabelled, group=source.group)
        return rows.in_order(source)

    def __init__(self, settings: LabellingSettings, rows: TableRows):
        self.settings = settings
        self._rows = rows
        self.fingerprint = rows.fingerprint
        data = rows.data
        self._ys = rows.labels
        self._size = len(data.labels)
        self._stored = rows.unlabelled
        is_regression = data.task is Task.REGRESSION
        for name in ("initial_per_class", "label_noise"):
            if is_regression and getattr(settings, name):
                raise InputError(f"{name} needs classes, and this is regression")
        self._job = Job(settings, data.task, may_refer=settings.reference != 0)
        words = [*data.texts, *data.schema.names(Content.CATEGORIES)]
        if words and settings.raw and isinstance(settings.model, str | None):
            raise InputError(f"raw: the built-in models take only numbers, and not {words[0]!r}")
        as_records = settings.records or self._job.wants_records(
            lone_text=rows.is_lone_text, vectors=bool(data.vectors)
        )
        self._xs, self._table, prepare = rows.records if as_records else rows.arrays
        self._prepare = as_given if data.scaled and not settings.records else prepare
        self._outcomes = Outcomes(
            data.labels,
            settings.outcome,
            settings.positive,
            budget=settings.budget * (settings.periods or 1),
            numeric=is_regression,
        )
        self.outcome = self._outcomes.metrics
        self.resolved = {"outcome": self._outcomes.chosen, "task": data.task.value}
        self.resolved |= self._job.defaults
        learner = self._job.learner(self._prepare, self._outcomes.classes)
        self._studies_unlabelled = isinstance(learner, Learner) and learner.studies_unlabelled
        self._recording = self._recorded(data)
        self._holdout = self._make_holdout(rows)
        self._describe(rows)
        self._sources = self._split_sources(data)

    def trial(self, seed: int) -> Trial:
        noise = self.settings.label_noise
        classes = self._outcomes.classes
        held, rows = self._holdout.split(generator(seed, "split"))
        stored = self._stored_rows(held)
        rule, learner = self._job.build(
            self._prepare,
            classes,
            self._known(rows),
            stored=self._xs[stored] if len(stored) else None,
            elements=self._most_elements(len(rows)),
            positive=self._outcomes.positive,
        )
        unlabelled = None
        if self._studies_unlabelled:
            drawn = generator(seed, "unlabelled").choice(rows, UNLABELLED)
            unlabelled = self._xs[np.concatenate([stored, drawn])]
            learner = self._shared(learner, seed)
        trial = Trial(
            rule=rule,
            stream=self._table.subset(rows),
            outcome=Judge(
                self._outcomes,
                learner,
                model_seed(seed),
                self._xs[held],
                self._ys[held],
                unlabelled,
            ),
            respond=LabelNoise(noise, classes) if noise else None,
            feeds=[self._feed(name, rows) for name in self._sources],
            rows=len(rows),
            classes=classes,
        )
        return self._replayed(trial, np.sort(rows), seed) if self.settings.replay else trial

    def _shared(self, learner: Any, seed: int) -> Any:
        """The last cell's learner, if that is the same. It has studied the unlabelled rows."""
        key = [seed, *(getattr(self.settings, name) for name in _OF_LEARNER)]
        if key != self._rows.last_learner[0]:
            self._rows.last_learner = (key, learner)
        return self._rows.last_learner[1]

    def _stored_rows(self, held: Array) -> Array:
        """The rows of the reference file, but for copies of held-out ones."""
        if not self._stored:
            return held[:0]
        judged = set(identities(self._xs[held]))
        is_free = [key not in judged for key in identities(self._xs[self._stored])]
        return np.array(self._stored)[is_free]

    def _most_elements(self, streamed: int) -> float:
        """How many elements a run has for its budget, if anything limits them."""
        s = self.settings
        seconds = min(s.deadline or math.inf, s.period or math.inf)
        limits = [s.horizon or math.inf, seconds * (self.rate or v.mean_rate(s.rate))]
        if s.replay:
            limits.append(streamed)
        return min(limits)

    def _replayed(self, trial: Trial, rows: Array, seed: int) -> Trial:
        """The trial with its rows in file order, and with a twin that draws them i.i.d."""
        if self._recording is None:
            arrivals = arrivals_at(self.settings.rate, self.settings)
        else:
            times = self._closed_up(self._recording, rows)
            lead = min(times.item(0), 0)  # A part of a first period may give way to a whole one.
            arrivals = Timestamps(times - lead, self.rate)
            if follows_clock(self.settings):
                trial = replace(trial, start=self._recording.start + lead)
        drawn = generator(seed, "control").choice(rows, len(rows))
        control = replace(trial, feeds=[Feed(self._table.subset(drawn, in_order=True), arrivals)])
        ordered = self._table.subset(rows, in_order=True)
        return replace(trial, stream=ordered, feeds=[Feed(ordered, arrivals)], control=control)

    def _closed_up(self, recording: Recording, rows: Array) -> Array:
        """Some rows' times, without those of the others, which a run would have to sit out.

        With periods, only those go that have none of the rows. With shifts, no time goes.
        """
        period = self.settings.period
        times = recording.times
        if not follows_clock(self.settings):
            return np.diff(times, prepend=0)[rows].cumsum()
        if not period or has_shifts(self.settings):
            return np.asarray(times[rows])
        numbers = recording.clock // period
        held_out = np.setdiff1d(numbers, numbers[rows])
        return np.asarray(times[rows] - period * held_out.searchsorted(numbers[rows]))

    def _make_holdout(self, rows: TableRows) -> Holdout:
        settings = self.settings
        rare = None
        if self._outcomes.has_rare:
            rare = rows.data.labels == list(self._outcomes.shares)[-1]
        periods = None
        if self._recording and settings.period:
            periods = self._recording.clock // settings.period
        holdout = Holdout(
            self._size,
            settings.holdout,
            rows.items,
            rare,
            in_time=settings.replay,
            groups=rows.groups,
            periods=periods,
        )
        streamed = self._size - holdout.size
        if streamed < max(2, settings.initial_labels):
            raise InputError(
                f"holdout leaves {streamed} rows, for {settings.initial_labels} initial labels"
            )
        return holdout

    def _describe(self, rows: TableRows) -> None:
        """Set `facts` and `about`."""
        data = rows.data
        outcomes = self._outcomes
        with explained(f"the outcome {outcomes.metrics[0].name} does not suit this table"):
            guess = outcomes.of_guess(self._xs[: self._size], data.labels)
        found = facts(rows, outcomes, self._holdout, guess)
        if self.settings.trained:
            found |= self._trained_model()
        if self._studies_unlabelled:
            found["unlabelled_draws"] = UNLABELLED
        self.facts = found
        self.about = list(about(data, outcomes, self._holdout, found))
        if self._studies_unlabelled:
            self.about.append(
                f"Every agent's final model also learns from the same {UNLABELLED:,} unlabelled"
                " draws, never from held-out rows."
            )
        if self._stored:
            stored = v.counted(len(self._stored), "unlabelled row")
            self.about.append(f"The reference file has {stored}, which cost no time.")
        if known := len(self._ys) - self._size - len(self._stored):
            self.about.append(f"Each run starts from {v.counted(known, 'label')} in a file.")
        if self._recording:
            self.about.append(self._recording.about)
            if follows_clock(self.settings):
                self.about.append("Shifts and periods follow that clock.")
            if has_shifts(self.settings):
                self.about.append("Held-out rows leave gaps.")
        elif self.settings.replay:
            self.about.append("Rows arrive in file order, at the given rate.")

    def _trained_model(self) -> dict[str, Any]:
        """Its score with no new label, and whether runs score a new copy in its place."""
        judge = self._job.learner(self._prepare, self._outcomes.classes)
        if isinstance(judge, Learner):
            judge = replace(judge, trained=True)
        rows = generator(self.settings.seed, "trained").permutation(self._size)[:_MOST_SCORED]
        as_it_is = Judge(self._outcomes, judge, seed=0, xs=self._xs[rows], ys=self._ys[rows])
        with explained("the trained model cannot be scored on this table"):
            score = as_it_is([])[self._outcomes.metrics[0].name]
        return {"trained_score": score, "scores_new_copy": self._job.is_frozen}

    def _known(self, streamed: Array) -> list[Pair]:
        """The labels that a run starts with: the file's, some of each class, and some at random."""
        s = self.settings
        rows = list(range(self._size, len(self._ys) - len(self._stored)))
        if s.initial_per_class:
            for label in self._outcomes.classes:
                rows += streamed[self._ys[streamed] == label][: s.initial_per_class].tolist()
        if s.initial_labels:
            rows += streamed[~np.isin(streamed, rows)][: s.initial_labels].tolist()
        return [(item(self._xs, row), item(self._ys, row)) for row in rows]

    def _recorded(self, data: Dataset) -> Recording | None:
        """When the rows of a replay came, if the table says so."""
        if self.settings.replay:
            self.drift = "the table is replayed in file order"
        seconds = self._rows.timestamps(self.settings)
        if seconds is None:
            return None
        recording = recording_of(data.sheet, seconds)
        self.fingerprint += digest(recording.times)
        recording = recording.for_periods(self.settings.period)
        self.rate = recording.rate
        return recording

    def _split_sources(self, data: Dataset) -> dict[str, Array]:
        """For each source, which rows come from it."""
        s = self.settings
        if not (s.source_column or s.source_rates):
            return {}
        if not s.source_column or not s.source_rates or s.replay:
            raise InputError("several sources need source_column and source_rates, and no replay")
        sheet = data.sheet
        cells = sheet.frame[sheet.find(s.source_column)].astype(str)
        names = sorted(cells.unique())
        if sorted(s.source_rates) != names:
            raise InputError(f"source_rates must name exactly the sources {names[:30]}")
        if not all(isinstance(speed, float) for speed in s.source_rates.values()):
            self.drift = "the mix of sources changes over time"
        self.rate = sum(map(v.mean_rate, s.source_rates.values()))
        self.fingerprint += digest(cells)
        self.about.append(f"Sources, merged by arrival time: {', '.join(names)}.")
        return {name: (cells == name).to_numpy() for name in names}

    def _feed(self, name: str, rows: Array) -> Feed:
        own = rows[self._sources[name][rows]]
        if not len(own):
            raise InputError(f"source {name!r} has too few rows: all of them were held out")
        rates = self.settings.source_rates or {}
        return Feed(self._table.subset(own), arrivals_at(rates[name], self.settings))


def _read(s: TableSource) -> Dataset:
    if is_built_in(s.data):
        s.require_only(
            "data",
            "embed",
            "initial_file",
            "reference_file",
            "replay",
            why=f"{s.data} is built in, and has its own target and features",
        )
        return built_in(s.data)
    if isinstance(s.data, str) and s.data.replace("-", "").isalnum() and not Path(s.data).exists():
        raise InputError(
            f"{s.data!r} is no file or built-in table; {v.suggestion(s.data, BUILT_IN)}"
        )
    sheet = read_labelled(s.data, s, s.target, s.labels)
    clock = None if s.features else s.time_column
    return make_dataset(
        sheet,
        s.target,
        features=s.features,
        ignore=[*s.ignore, *filter(None, [s.group, clock])],
        categorical=s.categorical,
        task=s.task,
    )
