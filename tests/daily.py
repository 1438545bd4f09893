"""A quick model, and streams that come by the day, for tests of periods and spot checks."""

import numpy as np

from poolstream.agents.rules import Learner, Uncertainty

DAY = 86400


class Centres:
    """Classifies numbers by the nearest class mean."""

    def fit(self, X, y):
        xs = np.ravel(X)
        self.classes_ = np.unique(y)
        self.centres_ = np.array([xs[y == label].mean() for label in self.classes_])
        return self

    def predict_proba(self, X):
        odds = np.exp(-np.abs(np.ravel(X)[:, None] - self.centres_))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def learning():
    return Uncertainty(Centres())


def trained():
    """A rule whose fixed model says whether a number is above a half."""
    model = Centres().fit(np.array([0.0, 1.0]), np.array([0, 1]))
    return Uncertainty(Learner(model, trained=True))


def day_times(rng, days, size=400, *, rush=False):
    """Poisson arrivals. In a rush, half of a day's elements come from 8 to 10."""
    times = []
    for day in range(days):
        hours = rng.uniform(0, 24, rng.poisson(size))
        if rush:
            hours = np.where(rng.random(len(hours)) < 0.5, 8 + hours / 12, hours)
        times += (day * DAY + np.sort(hours) * 3600).tolist()
    return times


def run_through(live, xs, times, label):
    """Offer all, and answer each pick at once with `label(pick)`."""
    done = 0
    while done < len(xs) and not live.done:
        done += live.offer_until_pick(xs[done : done + 64], times=times[done : done + 64])
        for pick in live.new_picks():
            live.respond(pick.ticket, label(pick))
    return live
