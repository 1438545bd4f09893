"""One episode of a live run: an agent's generator, stepped by elements and responses.

Positions are the run's. Tickets are the episode's own, from 1, so 0 and below are the picks that it
started from. The machine stops before each fit, so that its caller can choose where that runs.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Protocol

from poolstream.agents.elements import NOTHING, Elements
from poolstream.agents.episodes.periods import episode_seed
from poolstream.agents.episodes.watch import Watch, recalled
from poolstream.agents.hints import Checkpoint, Refit
from poolstream.agents.ledger import Ledger
from poolstream.agents.live.holding import Holding
from poolstream.agents.live.journal.codec import dump_record
from poolstream.agents.live.journal.read import Record
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.model import FITTING
from poolstream.agents.live.settings import Terms
from poolstream.agents.live.state import Episode
from poolstream.agents.live.tickets import Book
from poolstream.agents.protocol import Attempt, Await, Held, Keep, Note, Observe, Recall, Select
from poolstream.agents.scoring.history import NO_LABEL
from poolstream.agents.seeds import generator

OVERSPENT = "the agent asked for more labels than a period's budget, and was stopped"

_CHECKPOINT_AFTER = 2
"""How many times its own size the recorded elements must be for a checkpoint to replace them."""


class Past(Protocol):
    """The journal's later records, while an episode is being replayed."""

    def confirm(self, decision: Record) -> bool:
        """Whether a decision is in the journal already."""

    def supply(self, kind: str) -> Record | None:
        """What the hold gave at this step, if that is in the journal."""


class _End(NamedTuple):
    order: Sequence[int] | None


class Machine:
    """Call `resume(None)` once to start it. A `journal` gets each step as it is made.

    While `is_due`, the agent's next step is a fit. Elements then go by unseen, until `fit` is
    called, or `think` and then `fitted`. `stepped` is set whenever the agent has moved.
    """

    def __init__(self, terms: Terms, episode: Episode, book: Book, journal: Journal | None):
        self.episode, self.journal = episode, journal
        self.earlier = book.history(episode.tickets, episode.answers)
        self.agent = terms.episode_agent(self.earlier, episode.budget)
        self.ledger = Ledger(self.agent.name)
        self.ledger.missed = episode.offered
        self.holding = Holding(terms.hold) if terms.hold else None
        self.rng = generator(episode_seed(terms.seed, episode.number), "agent")
        self.steps = self.agent.start(self.rng)
        self.watch: Watch | None = None
        self.awaited: Sequence[int] | None = None
        self.is_due = self.is_claimed = self.is_overtaken = False
        self.ended = self.stepped = False
        self.failure: Exception | None = None
        self.past: Past | None = None
        self.recorded = self.fits = 0
        self._is_capped = terms.period is not None
        self._reply: Any = None
        self._corrections: dict[int, Any] = {}
        self._corrected: dict[int, Any] = {}

    def take(self, block: Elements, *, inline: bool) -> None:
        """Offer elements that arrive at once. With `inline`, fits that fall due run here."""
        ledger = self.ledger
        start = ledger.position
        end = start + len(block.tags)
        while self.watch is not None and ledger.position < end:
            self._show(block[ledger.position - start :] if ledger.position > start else block)
            while inline and self.is_due:
                self.fit()
        if not self.ended and ledger.position < end:
            self._overtake()
            ledger.missed += end - ledger.position

    def respond(self, ticket: int, y: Any) -> None:
        """A response or a correction. Then `settle`."""
        if ticket > 0 or self.earlier[ticket - 1][1] is not NO_LABEL:
            self._overtake()
            self._record("response", ticket=ticket, y=y)
            self.answer(ticket, y)

    def answer(self, ticket: int, y: Any) -> None:
        if ticket > 0:
            self.ledger.answer(ticket, y)
        else:
            self._corrections[ticket] = y

    def correct(self, corrections: dict[int, Any]) -> None:
        """Change labels that the episode started from. No fit may be running."""
        for ticket, y in corrections.items():
            self.earlier[ticket - 1] = self.earlier[ticket - 1][0], y
        self._corrected |= corrections

    def feed(self, block: Elements) -> list[Elements]:
        """Show the open request the front of a block, and return what it kept. Then `settle`."""
        assert self.watch is not None
        parts = len(self.watch.kept)
        self.ledger.observed += self.watch.advance(block)
        return self.watch.kept[parts:]

    def settle(self) -> None:
        """Resume the agent if what it asked for is there."""
        if self.watch is not None and self.watch.done:
            elements, self.watch = self.watch.reply(), None
            self.ledger.show(elements)
            self.resume(elements)
        elif self.awaited is not None and not self.ledger.unanswered(self.awaited):
            tickets, self.awaited = self.awaited, None
            self._fall_due(self.ledger.responses(tickets))

    def resume(self, reply: Any) -> None:
        """Run the agent until it needs an element, a response or a fit."""
        self._follow(self._send(reply))

    def fit(self) -> None:
        self.fitted(self.think())

    def think(self) -> object:
        """The step that is due. It touches only the agent, so other threads may go on."""
        with FITTING:
            return self._send(self._reply)

    def fitted(self, request: object) -> None:
        if self.is_overtaken and self.past is None:
            self._record("fitted")
        self.is_due = self.is_claimed = self.is_overtaken = False
        self._follow(request)

    def _overtake(self) -> None:
        """A replay must know that something happened during a fit."""
        if self.is_due and not self.is_overtaken:
            self.is_overtaken = True
            self._record("fitting", fit=self.fits)

    def _fall_due(self, reply: Any) -> None:
        self.correct(self._corrections)
        self._reply, self._corrections = reply, {}
        self.is_due = self.stepped = True
        self.fits += 1

    def _send(self, reply: Any) -> object:
        try:
            return self.steps.send(reply)
        except StopIteration as end:
            return _End(end.value)
        except Exception as error:
            self.failure = error
            raise

    def _follow(self, request: object) -> None:
        self.stepped = True
        try:
            reply = self._serve(request)
            while self.watch is None and self.awaited is None and not (self.is_due or self.ended):
                reply = self._serve(self._send(reply))
        except Exception as error:
            self.failure = error
            raise

    def _held(self) -> range | None:
        if self.holding is None:
            return None
        stop = self.ledger.position
        if record := self.past and self.past.supply("window"):
            return range(record["first"], stop)
        self._record("window", first=self.holding.first(stop))
        return range(self.holding.first(stop), stop)

    def _recall(self, request: Recall, stop: int) -> Elements:
        """The journal keeps the reply, since it forgets the held elements themselves."""
        if self.holding is None:
            return NOTHING
        if record := self.past and self.past.supply("recall"):
            found: Elements = record["found"]
        else:
            found = recalled(request, self.holding.newest_first(request.start, stop))
            self._record("recall", found=found)
        self.recorded += len(found)
        return found

    def _show(self, block: Elements) -> None:
        watch = self.watch
        assert watch is not None
        for kept in self.feed(block):
            if block.catalogue.dtype == object:  # The caller may reuse what a dict holds.
                watch.kept[-1] = deepcopy(kept)
            if self.journal is not None:
                self.recorded += len(kept)
                self._record("elements", index=kept.index.tolist(), xs=kept.xs)
        if watch.done:
            self.settle()

    def _serve(self, request: object) -> Any:
        match request:
            case Observe():
                self.watch = Watch(request)
                if request.mark:
                    self._record("mark", values=list(request.mark))
            case Select():
                return self._select(request)
            case Await(tickets):
                if not self.ledger.unanswered(tickets):
                    return self.ledger.responses(tickets)
                self.awaited = tickets
            case Held():
                return self._held()
            case Recall():
                return self._recall(request, self.ledger.position)
            case Keep(ticket):
                self.ledger.keep(ticket)
            case Note(text):
                self.ledger.note(text)
            case Refit():
                self._fall_due(None)
            case Checkpoint():
                self._checkpoint(request)
            case Attempt():
                state = self.rng.bit_generator.state
                self._record("attempt", observed=self.ledger.observed, rng=state)
            case _End(order):
                self.ledger.reorder(order)
                self.ended = True
            case _:
                raise self.ledger.fault(f"yielded {request!r:.60}, which no live stream can serve")
        return None

    def _select(self, request: Select) -> int | None:
        ledger = self.ledger
        if self._is_capped and len(ledger.selections) >= self.agent.budget:
            ledger.note(OVERSPENT)
            self.ended = True
            return None
        position = ledger.named(request)
        held = self._recall(Recall(1, None, position), min(position + 1, ledger.position))
        selection = ledger.select(request, held)
        self._record("select", ticket=selection.ticket, element=selection.position)
        return selection.ticket

    def _checkpoint(self, request: Checkpoint) -> None:
        is_worth = self.recorded > _CHECKPOINT_AFTER * request.size
        if is_worth and self.journal is not None and self.past is None:
            self.recorded, ledger = 0, self.ledger
            self._record(
                "checkpoint",
                state=request.state(),
                observed=ledger.observed,
                selected=len(ledger.selections),
                kept=ledger.kept,
                fits=self.fits,
                corrected=self._corrected,
            )

    def _record(self, kind: str, **details: Any) -> None:
        if self.journal is not None or self.past is not None:
            record = {"kind": kind, "offered": self.ledger.position, **details}
            if not (self.past and self.past.confirm(record)) and self.journal is not None:
                self.journal.add_step(kind, dump_record(record))
