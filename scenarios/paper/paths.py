"""The scenarios of Theorems 12, 13 and 16, in which the picks must follow a path.

Elements are symbols, numbered from 0 and equally likely. The responses so far name the symbol to
pick next, and the path is the sequence of symbols so named.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from poolstream.agents import Agent, InputError, Observe, UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.agents.protocol import Step, Steps, select_and_wait
from poolstream.agents.rule import Knowledge, Score
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import generator
from poolstream.scenarios import values
from poolstream.scenarios.options import option
from poolstream.scenarios.paper import SUCCESS
from poolstream.scenarios.scenario import Scenario, Trial
from poolstream.sim import Table

_MAX_SYMBOLS = 10**6


@dataclass(frozen=True)
class _InOrder(Agent):
    """Wait for each symbol of the path in turn, which costs q n elements for n symbols."""

    @property
    def name(self) -> str:
        """What tables and options call it."""
        return "in-order"

    def start(self, rng: np.random.Generator) -> Steps:
        """Select the next symbol of the path and await its response, once for each pick."""
        history: list[Pair] = []
        for _ in range(self.budget):
            pick = yield from self._next_pick(list(history))
            history.append(pick)
        return None

    def _next_pick(self, history: list[Pair]) -> Step[Pair]:
        scorer = Scorer.fit(self.utility(), Knowledge(history, 0))
        assert scorer is not None
        seen = yield Observe(where=lambda block: scorer.scores(block) > 0)
        response = yield from select_and_wait()
        return seen.x(0), response


class _PathScenario(Scenario):
    """A run succeeds if each pick is the symbol that `_next_symbol` names for the earlier picks."""

    agents: ClassVar = {"in-order": _InOrder}
    defaults: ClassVar[dict[str, Any]] = {"agents": "pool,swap,lookahead,in-order"}
    outcome = SUCCESS

    def __init__(self, title: str, *, symbols: int, least: int):
        if not least <= symbols <= _MAX_SYMBOLS:
            raise InputError(
                f"these sizes give {symbols:,} symbols, and this construction needs from"
                f" {least:,} to {_MAX_SYMBOLS:,}. Change pool_size or budget"
            )
        self._symbols = np.arange(symbols)
        self.facts = {"symbols": symbols}
        self.about = [
            f"{title}, on {symbols} symbols. A run succeeds if it follows the whole path."
        ]

    def trial(self, seed: int) -> Trial:
        """Draw the symbols' responses, and give the rule that follows the path."""
        table = Table(self._symbols, self._responses(generator(seed, "truth")))
        return Trial(UtilityRule(self._fit), table, self._followed)

    def _next_symbol(self, history: list[Pair]) -> int:
        raise NotImplementedError

    def _responses(self, rng: np.random.Generator) -> Array:
        """Draw the response to each symbol, for one run."""
        raise NotImplementedError

    def _fit(self, history: list[Pair]) -> Score:
        symbol = self._next_symbol(history)
        return lambda xs: xs == symbol

    def _followed(self, output: list[Pair]) -> float:
        steps = (x == self._next_symbol(output[:done]) for done, (x, _) in enumerate(output))
        return len(output) == self.settings.budget and all(steps)


class Theorem12(_PathScenario):
    """Round t picks symbol t, or q + t - 1 once any response has been 1."""

    defaults: ClassVar = {"pool_size": 104, "budget": 8}
    positive: int = option(
        0, values.whole(0), "The symbol, from 1, whose response is 1; 0 for none."
    )

    def __init__(self, settings: Any, data: None):
        q = max(settings.budget, 1)
        symbols = math.floor(settings.pool_size / (2 * math.log(4 * q)))
        super().__init__("Theorem 12's construction", symbols=symbols, least=2 * q - 1)

    def _next_symbol(self, history: list[Pair]) -> int:
        if any(y for _, y in history):
            return len(history) + int(self.settings.budget) - 1
        return len(history)

    def _responses(self, rng: np.random.Generator) -> Array:
        return np.where(self._symbols + 1 == self.positive, 1, 0)


class Theorem13(_PathScenario):
    """Symbols are a binary tree's nodes, from the root down, and each response picks a child."""

    defaults: ClassVar = {"pool_size": 67, "budget": 4}

    def __init__(self, settings: Any, data: None):
        q = max(settings.budget, 1)
        symbols = math.floor(settings.pool_size / math.log(2 * q))
        nodes = 2 ** min(q, 40) - 1
        super().__init__("Theorem 13's construction", symbols=symbols, least=nodes)

    def _next_symbol(self, history: list[Pair]) -> int:
        if not history:
            return 0
        parent, response = history[-1]
        return int(2 * parent + 1 + response)

    def _responses(self, rng: np.random.Generator) -> Array:
        return rng.integers(2, size=len(self._symbols))


class Example1:
    """The paper's class of hypotheses, each of which is a number of so many `bits`.

    Element (k, j) asks whether bit k of the hypothesis is 0 and the bits before it spell j. At most
    `window` bits take part, so there are 2^(min(k, window) - 1) elements for each k.
    """

    def __init__(self, bits: int, window: int):
        self._window = window
        self.elements = [
            (k, j) for k in range(1, bits + 1) for j in range(2 ** (min(k, window) - 1))
        ]
        self._symbols = {element: symbol for symbol, element in enumerate(self.elements)}

    def labels(self, hypothesis: int) -> Array:
        """Return the label that a hypothesis gives to each element."""
        return np.array([self._bits(hypothesis, k) == j for k, j in self.elements], int)

    def next_symbol(self, history: list[Pair]) -> int:
        """Return the element that reveals the next bit, or -1 once all bits are known."""
        known = 0
        k = 1
        for x, y in history:
            if x == self._symbols.get((k, self._bits(known, k))):
                known += (1 - y) * 2 ** (k - 1)
                k += 1
        return self._symbols.get((k, self._bits(known, k)), -1)

    def _bits(self, hypothesis: int, k: int) -> int:
        """Return the window of a hypothesis's bits that ends at bit k."""
        return int((hypothesis % 2**k) >> max(k - self._window, 0))


class Theorem16(_PathScenario):
    """Example 1 without its padding: learn one of 2^q hypotheses, a bit for each label."""

    defaults: ClassVar = {"pool_size": 641, "budget": 16}

    def __init__(self, settings: Any, data: None):
        if not 2 <= settings.budget <= 256:
            raise InputError("this construction needs a budget from 2 to 256")
        self._example = Example1(settings.budget, window=math.ceil(math.log2(settings.budget)))
        symbols = len(self._example.elements)
        super().__init__("Example 1 of Theorem 16", symbols=symbols, least=1)

    def _next_symbol(self, history: list[Pair]) -> int:
        return self._example.next_symbol(history)

    def _responses(self, rng: np.random.Generator) -> Array:
        return self._example.labels(int.from_bytes(rng.bytes(32)))
