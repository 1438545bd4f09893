"""Sensors: at which of the passing sites to put one, judged by the error on held-out hours.

The earlier readings give a mean and a covariance. The later ones are predicted at every site from
the sites with a sensor, by Gaussian conditioning.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from poolstream.agents import STOP, InputError, Utility
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score, Stop
from poolstream.scenarios import values as v
from poolstream.scenarios.options import option
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.readings import read_readings
from poolstream.scenarios.scenario import Metric, Scenario, Trial, digest
from poolstream.scenarios.schema import LeftOut
from poolstream.scenarios.settings import Settings
from poolstream.sim import Run, Table, Words

_SPENT = 1e-9
"""The share of the largest variance below which a site has nothing left to tell."""


@dataclass(frozen=True, eq=False)
class ReadingsSource(Format):
    """Which readings, and how many of them to learn from."""

    data: Any = option(None, v.thing, "Readings, a column a site; by default a generated field.")
    holdout: float = option(
        1 / 3, v.positive(v.share), "The share of readings, the last, to predict."
    )


@dataclass(frozen=True, eq=False)
class SensorSettings(ReadingsSource, Settings):
    """The usual settings, and those of the readings."""

    defaults: ClassVar = {"pool_size": 30, "budget": 5}


class VarianceReduction(Utility):
    """Score a site by how much a sensor there lowers the summed variance of all sites.

    The rule stops when the chosen sites explain everything that the covariance holds.
    """

    skips_copies = True

    def __init__(self, covariance: Array):
        self._covariance = covariance
        self._floor = _SPENT * covariance.diagonal().max()

    def train(self, history: list[Pair], seed: int) -> Score | Stop:
        left = self._covariance
        for site, _ in history:
            if left[site, site] > self._floor:
                left = left - np.outer(left[site], left[site]) / left[site, site]
        useful = left.diagonal() > self._floor
        if not useful.any():
            return STOP
        gains = useful * (left**2).sum(axis=0) / np.where(useful, left.diagonal(), 1)
        return lambda sites: gains[sites]


class Field:
    """A covariance learned from past readings, and the held-out ones that test it."""

    def __init__(self, past: pd.DataFrame, held_out: pd.DataFrame):
        self._held_out = (held_out - past.mean()).to_numpy()
        self.covariance = _covariance((past - past.mean()).to_numpy())

    def error(self, output: list[Pair]) -> float:
        """The root mean square error over all held-out readings."""
        return float(np.sqrt(np.nanmean(self.squared_errors(output))))

    def squared_errors(self, output: list[Pair]) -> Array:
        """The error of each held-out reading, as predicted from the sensors that worked then."""
        sensors = np.array(sorted({site for site, _ in output}), np.intp)
        working = ~np.isnan(self._held_out[:, sensors])
        predicted = np.zeros_like(self._held_out)
        patterns, which = np.unique(working, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            hours = which.ravel() == number
            sites = sensors[pattern]
            weights = _weights(self.covariance, sites)
            predicted[hours] = self._held_out[hours][:, sites] @ weights
        return np.asarray((predicted - self._held_out) ** 2)


def _weights(covariance: Array, sites: Array) -> Array:
    """What to multiply readings at some sites by, to predict those at all sites."""
    inverse = np.linalg.pinv(covariance[np.ix_(sites, sites)], rcond=_SPENT, hermitian=True)
    return np.asarray(inverse @ covariance[sites])


def _covariance(centred: Array) -> Array:
    """Gaps are filled from the leading patterns of the other sites, until the filling settles."""
    gaps = np.isnan(centred)
    filled = np.nan_to_num(centred)
    for _ in range(20 if gaps.any() else 0):
        left, sizes, right = np.linalg.svd(filled, full_matrices=False)
        rank = max(1, min(10, len(sizes) // 3))
        filled[gaps] = ((left[:, :rank] * sizes[:rank]) @ right[:rank])[gaps]
    return np.asarray(filled.T @ filled / (len(filled) - 1))


class Readings(NamedTuple):
    """A column for each site. The last `held` rows are held out."""

    frame: pd.DataFrame
    held: int
    left_out: dict[str, LeftOut]
    field: Field


class Sensors(Scenario):
    """Sites pass in random order. The outcome is the error at all sites, so lower is better."""

    options = SensorSettings
    reads = ReadingsSource
    runs = 1000
    words = Words("sites", "installers", "sensors", "picks")

    @classmethod
    def load(cls, source: ReadingsSource) -> Readings:
        if source.data is None:
            source.require_only("holdout", why="the field is generated")
            frame = _generated()
            left_out: dict[str, LeftOut] = {}
        else:
            frame, left_out = read_readings(source.data, source)
        held = max(round(source.holdout * len(frame)), 1)
        if len(frame) - held < 2:
            raise InputError(f"{len(frame)} readings, {held} held out, leave too few to learn from")
        sparse = frame.columns[frame[:-held].notna().mean() < 0.5]
        frame = frame.drop(columns=sparse)
        if frame.shape[1] < 2:
            raise InputError("fewer than two sites have half of their past readings")
        left_out |= dict.fromkeys(sparse, LeftOut.SPARSE)
        return Readings(frame, held, left_out, Field(frame[:-held], frame[-held:]))

    def __init__(self, settings: SensorSettings, data: Readings):
        frame, held, left_out, self._field = data
        blind = self._field.error([])
        if not (blind > 0 and self._field.covariance.any()):
            raise InputError("the readings never vary, so no sensor can help")
        self._rule = VarianceReduction(self._field.covariance)
        names = frame.columns.to_numpy(object)
        self._table = Table(np.arange(len(names)), names, names=names)
        self.outcome = Metric("error", blind, bounded=False, higher_is_better=False)
        self.fingerprint = digest(frame)
        name = Path(settings.data).name if isinstance(settings.data, str) else "the field"
        sites = list(frame.columns)
        self.facts = {
            "name": name,
            "rows": len(frame),
            "sites": sites,
            "left_out": left_out,
            "names_items": True,
        }
        about = [
            f"{name}: {len(frame):,} readings at {len(sites)} sites; the last {held:,} are held"
            f" out. With no sensor the error is {blind:.3g}."
        ]
        if left_out:
            listed = ", ".join(f"{site!r} ({why})" for site, why in left_out.items())
            about.append(f"Left out: {listed}.")
        rank = np.linalg.matrix_rank(self._field.covariance, rtol=_SPENT, hermitian=True)
        if rank < settings.budget:
            about.append(
                f"The readings support only {rank} of the {settings.budget} sensors: gains run out."
            )
        self.about = [*about, *frame.attrs.get("remarks", [])]

    def trial(self, seed: int) -> Trial:
        return Trial(self._rule, self._table, self._field.error, rows=len(self._table))

    def picture(self, run: Run, ax: Any) -> None:
        from poolstream.scenarios.builtin.pictures import sites

        squared = np.ma.masked_invalid(self._field.squared_errors(run.output))
        errors = np.sqrt(squared.mean(axis=0)).filled(0)
        sites(ax, self._field.covariance, errors, [site for site, _ in run.output])


def _generated() -> pd.DataFrame:
    """A smooth field over sites that crowd into one corner, as they do around a town."""
    rng = np.random.default_rng(0)
    places = np.vstack([rng.random((30, 2)), 0.2 * rng.random((50, 2))])
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    covariance = 4 * np.exp(-((distances / 0.4) ** 2)) + 0.05 * np.eye(len(places))
    readings = 15 + rng.multivariate_normal(
        np.zeros(len(places)), covariance, 600, method="cholesky"
    )
    return pd.DataFrame(readings, columns=[f"site {i + 1}" for i in range(len(places))])
