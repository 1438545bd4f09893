"""Subclasses that each get one step wrong, for showing that the papers' checks can fail.

The broken agents use only what any agent may: its fields, and the requests that it yields.
"""

import math
from dataclasses import replace

import numpy as np

from poolstream.agents import Await, Observe, Select
from poolstream.agents.protocol import Attempt, Keep


class Relay:
    """Passes each of an agent's requests through `ask`, which a subclass changes."""

    def start(self, rng):
        steps = super().start(rng)
        reply = None
        while True:
            try:
                request = steps.send(reply)
            except StopIteration as stop:
                return stop.value
            reply = yield from self.ask(request)

    def ask(self, request):
        return (yield request)


def is_wait(request):
    return isinstance(request, Observe) and bool(request.where or request.until)


class TakesAnyElement(Relay):
    def ask(self, request):
        if is_wait(request):
            request = Observe()
        return (yield request)


class WaitsLonger(Relay):
    def ask(self, request):
        if is_wait(request):
            yield Observe(60)
        return (yield request)


class WaitsThreeTimesAsLong(Relay):
    def ask(self, request):
        if is_wait(request):
            yield Observe(2 * self.pool_size)
        return (yield request)


class FlipsResponses(Relay):
    def ask(self, request):
        reply = yield request
        if isinstance(request, Await):
            return [1 - response for response in reply]
        return reply


class IgnoresResponses(Relay):
    def ask(self, request):
        reply = yield request
        if isinstance(request, Await):
            return [0] * len(reply)
        return reply


class WastesElementsOnEachAttempt(Relay):
    def ask(self, request):
        if isinstance(request, Attempt):
            request = Observe(9)
        return (yield request)


class SelectsAgainAfterEachPick(Relay):
    def ask(self, request):
        reply = yield request
        if isinstance(request, Keep):
            yield Observe(2)
            yield Select(tentative=True)
        return reply


class DrawsTooSmallAPool:
    def start(self, rng):
        smaller = replace(self, pool_size=self.budget)
        return super(DrawsTooSmallAPool, smaller).start(rng)


class StartsOneElementLate:
    late = 1

    def start(self, rng):
        yield Observe(self.late)
        return (yield from super().start(rng))


class StartsFarTooLate(StartsOneElementLate):
    late = 74


class CallsEveryPoolBad:
    def _is_good(self, pool):
        return False


class ScoresAllSymbolsAlike:
    def _fit(self, history):
        return lambda xs: xs >= 0


class HasNoWindow:
    def _bits(self, hypothesis, k):
        return hypothesis % 2**k


class KeepsHypothesesThatFitAnyLabel:
    def survivors(self, history):
        xs = [x for x, _ in history]
        ys = [y for _, y in history]
        return np.flatnonzero((self.hypotheses[:, xs] == ys).any(axis=1))


class CertifiesTwiceTheError:
    def __init__(self, hypotheses, eps):
        super().__init__(hypotheses, 2 * eps)


class ScoresAllPointsAlike:
    def train(self, history, seed):
        if self.certified(history):
            return super().train(history, seed)
        return lambda xs: 0.0 * xs


class ErrorRelativeToTheEstimate:
    @property
    def relative_error(self):
        if self.estimate == 0:
            return 1.0
        lower, upper = self.interval
        return (upper - lower) / self.estimate


class HasNoLogarithm:
    def _log_term(self, delta):
        return 1


class SharesDeltaAmongTrials:
    def _log_term(self, delta):
        return math.log(2 * self._zeta / delta) + 2 * math.log(self.count)


class SpendsAllOfDeltaEachTime:
    def _scaled_interval(self):
        radius = math.sqrt(math.log(2 / self.delta) / (2 * self.count))
        return self.mean - radius, self.mean + radius


class TwentyTimesTooNarrow:
    def _terms(self, delta):
        a, b = super()._terms(delta)
        return a / 20, b / 20


class DoublesTheVariance:
    def _variance_bound(self):
        return 2 * super()._variance_bound()


class HalvesTheVariance:
    def _variance_bound(self):
        return super()._variance_bound() / 2
