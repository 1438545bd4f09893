"""The live driver of one episode: it steps the agent as elements and responses come.

It stops before each fit, so that its caller can choose which thread runs that. It logs each step,
so that the episode can be replayed after a crash.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from poolstream.agents.elements import NO_LABEL, NOTHING, Array, Elements
from poolstream.agents.episodes.chain import Episodes
from poolstream.agents.episodes.episode import EpisodeStart
from poolstream.agents.episodes.model import FITTING
from poolstream.agents.episodes.watch import Watch, recalled
from poolstream.agents.ledger import Ledger, Ticket
from poolstream.agents.live.journal.codec import dump_record
from poolstream.agents.live.state import Record, RunState
from poolstream.agents.protocol import (
    Attempt,
    Checkpoint,
    Note,
    Observe,
    Outlook,
    Peek,
    Recall,
    Refit,
    Remark,
    Sample,
    Select,
)
from poolstream.agents.seeds import Tags

_CHECKPOINT_AFTER = 2
"""How many times its own size the logged elements must be for a checkpoint to replace them."""


class StepLog:
    """Puts an episode's steps in the list `steps`. Without a list, nothing is logged."""

    def __init__(self, steps: list[tuple[str, str]] | None):
        self.steps = steps

    def add(self, record: Record) -> None:
        """Log a step."""
        if self.steps is not None:
            self.steps.append((record["kind"], dump_record(record)))

    def earlier(self, kind: str) -> Record | None:
        """In a replay, what the hold or the clock gave at this step the first time."""
        return None


@dataclass
class DueFit:
    """The agent's next step is a fit, to which `reply` leads. Elements go by unseen meanwhile.

    Attributes:
        is_claimed: Whether some thread has undertaken it.
        is_overtaken: Whether an element or a response has come since it fell due.
    """

    reply: Any
    is_claimed: bool = False
    is_overtaken: bool = False


class Stepper:
    """Call `resume(None)` once to start the episode.

    Attributes:
        watch: The request to observe that is open, if one is.
        awaited: The tickets that the agent waits for, if it does.
        due: The fit that comes next, if one does.
        fits: How many fits have fallen due.
        expected_end: The position at which the period will end, by the agent's last outlook.
        logged: How many elements the log holds.
        notes: What the agent has said, which the run has yet to pass on.
        failure: What the agent raised, after which it cannot go on.
    """

    def __init__(
        self, episodes: Episodes, start: EpisodeStart, state: RunState, log: StepLog, ledger: Ledger
    ):
        self.episode = episodes.episode(start, self, ledger)
        self.log = log
        self.watch: Watch | None = None
        self.awaited: Sequence[int] | None = None
        self.due: DueFit | None = None
        self.fits = 0
        self.expected_end: float | None = None
        self.logged = 0
        self.notes: list[str] = []
        self.failure: Exception | None = None
        self._state = state
        self._tags = Tags(episodes.seed)
        self._corrected: dict[int, Any] = {}
        """New labels for tickets of earlier episodes."""
        self._to_correct: dict[int, Any] = {}
        """Those that wait, as a fit may be reading the old ones."""

    @property
    def whole_watch(self) -> Watch | None:
        """The open request to observe as the agent made it, before spot checks cut it up."""
        return self.episode.whole_watch or self.watch

    # What the run, or a replay, calls.

    def take(self, values: Array) -> int:
        """Say how many of the next elements go by before the agent's next step. Then `settle`."""
        if self.watch is None:
            self._overtake()
            return len(values)
        seen = self.watch.seen
        self.feed(values)
        return self.watch.seen - seen

    def feed(self, values: Array) -> int:
        """Show the open request the next elements, and say how many it kept. Then `settle`."""
        watch = self.watch
        assert watch is not None
        ledger = self.episode.ledger
        parts = len(watch.kept)
        since = ledger.position - watch.seen
        ledger.observed += watch.advance(self._block(ledger.position, values))
        if len(watch.kept) == parts:
            return 0
        kept = watch.kept[-1]
        watch.kept[-1] = kept.detached()
        self.logged += len(kept)
        self._add_step("elements", index=kept.index.tolist(), xs=kept.catalogue, since=since)
        return len(kept)

    def responded(self, ticket: int, y: Any) -> None:
        """The ledger has a new response or correction. Then `settle`."""
        if ticket <= self.episode.start.tickets:
            place = self._place_in_history(ticket)
            if place < 0 or self.episode.history[place][1] is NO_LABEL:
                return  # A late label counts from the next episode.
            self._to_correct[ticket] = y
        self._overtake()
        self._add_step("response", ticket=ticket, y=y)

    def settle(self) -> None:
        """Resume the agent if what it asked for is there."""
        ledger = self.episode.ledger
        if self.watch is not None and self.watch.done:
            elements = self.watch.reply()
            self.watch = None
            self.episode.show(elements)
            self.resume(elements)
        elif self.awaited is not None and not ledger.unanswered(self.awaited):
            responses = ledger.responses(self.awaited)
            self.awaited = None
            self._fall_due(responses)

    def resume(self, reply: Any) -> None:
        """Run the agent until it needs an element, a response or a fit."""
        self._follow(self._next_request(reply))

    def fit(self) -> None:
        """Make the fit that is due, and go on."""
        self.fitted(self.think())

    def think(self) -> object:
        """Make the fit that is due. That touches only the agent, so other threads may go on."""
        assert self.due is not None
        with FITTING:
            return self._next_request(self.due.reply)

    def fitted(self, request: object) -> None:
        """Go on with what `think` returned."""
        if self.due and self.due.is_overtaken:
            self._add_step("fitted")
        self.due = None
        self._follow(request)

    def restore(self, checkpoint: Record) -> None:
        """Go on from a checkpoint, in place of the episode's first step."""
        self.fits = checkpoint["fits"] - 1
        self._correct(checkpoint["corrected"])
        if self.episode.seen is not None:
            self.episode.seen.add(checkpoint.get("seen", NOTHING))
        self.episode.follow(self.episode.agent.resume(checkpoint["state"]))

    # What the episode calls; see `Driver`.

    @property
    def now(self) -> float | None:
        return self._state.clock.now

    def observe(self, request: Observe) -> None:
        self.watch = Watch(request)
        if request.mark:
            self._add_step("mark", values=list(request.mark))

    def peek(self, request: Peek) -> None:
        raise self.episode.fault("peeked, but a live stream has no lookahead channel")

    def wait(self, tickets: Sequence[int]) -> None:
        self.awaited = tickets

    def held(self, oldest: int) -> range | None:
        if "hold" not in self._state.settings:
            return None
        stop = self.episode.ledger.position
        first = max(self._state.memory.held.positions(stop).start, oldest)
        record = self.log.earlier("window") or self._add_step("window", first=first)
        return range(record["first"], stop)

    def recall(self, request: Recall) -> Elements:
        return self._read_held(request, stop=self.episode.ledger.position)

    def outlook(self, picks: int) -> Outlook | None:
        """The reply is logged, since it depends on the clock."""
        state = self._state
        period = state.settings.get("period")
        if period is None or state.clock.now is None:
            return None
        record = self.log.earlier("outlook")
        if record is None:
            position = self.episode.ledger.position
            guess = self.episode.agent.pool_size
            phase = state.clock.now / period
            estimate = state.traffic.outlook(phase, position, picks, guess=guess, length=period)
            offered = Outlook.exactly(max(state.memory.block_end - position, 0), picks)
            record = self._add_step(
                "outlook",
                elements=max(estimate.elements, offered.elements),
                spare=max(estimate.spare, offered.spare),
            )
        self.expected_end = self.episode.ledger.position + record["elements"]
        return Outlook(record["elements"], record["spare"], picks)

    def sample(self, request: Sample) -> Elements:
        raise self.episode.fault("asked for a sample of the stream, which a live run does not have")

    def find_held(self, position: int) -> Elements:
        stop = min(position + 1, self.episode.ledger.position)
        return self._read_held(Recall(1, start=position), stop)

    def selected(self, ticket: Ticket, request: Select) -> None:
        self.episode.ledger.identify(ticket, self._state.ids.at(ticket.position))
        self._add_step("select", ticket=ticket.ticket, element=ticket.position)

    def notice(self, request: Remark) -> None:
        match request:
            case Note(text):
                self.notes.append(text)
            case Refit():
                self._fall_due(None)
            case Attempt():
                self._add_step("attempt", rng=self.episode.rng.bit_generator.state)
            case Checkpoint(state) if self._is_worth_storing(request):
                self.logged = 0
                self._add_step(
                    "checkpoint",
                    state=state(),
                    selected=self.episode.selected,
                    kept=self.episode.kept,
                    fits=self.fits,
                    corrected=self._corrected,
                    seen=self.episode.seen.elements() if self.episode.seen else NOTHING,
                )

    def _is_worth_storing(self, checkpoint: Checkpoint) -> bool:
        if checkpoint.repeats_fits and self._corrected:
            return False
        return self.logged > _CHECKPOINT_AFTER * checkpoint.size

    def _next_request(self, reply: Any) -> object:
        try:
            return self.episode.next_request(reply)
        except Exception as error:
            self.failure = error
            raise

    def _follow(self, request: object) -> None:
        episode = self.episode
        try:
            reply = episode.serve(request)
            while not (self.watch or self.awaited or self.due or episode.has_ended):
                reply = episode.serve(episode.next_request(reply))
        except Exception as error:
            self.failure = error
            raise

    def _fall_due(self, reply: Any) -> None:
        self._correct(self._to_correct)
        self._to_correct = {}
        self.due = DueFit(reply)
        self.fits += 1

    def _overtake(self) -> None:
        """A replay must know that something happened during a fit."""
        if self.due and not self.due.is_overtaken:
            self.due.is_overtaken = True
            self._add_step("fitting", fit=self.fits)

    def _correct(self, labels: dict[int, Any]) -> None:
        history = self.episode.history
        for ticket, y in labels.items():
            place = self._place_in_history(ticket)
            history[place] = (history[place][0], y)
        self._corrected |= labels

    def _place_in_history(self, ticket: int) -> int:
        return len(self.episode.ledger.known) + ticket - 1 - self.episode.start.left_out

    def _read_held(self, request: Recall, stop: int) -> Elements:
        """The reply is logged, since the journal forgets the held elements themselves."""
        if "hold" not in self._state.settings:
            return NOTHING
        record = self.log.earlier("recall")
        if record is None:
            found = recalled(request, self._held_blocks(request.start, stop))
            record = self._add_step("recall", found=found)
        self.logged += len(record["found"])
        reply: Elements = record["found"]
        return reply

    def _held_blocks(self, start: int, stop: int) -> Iterator[Elements]:
        """Runs of neighbouring blocks, newest first, so that a reader can stop early."""
        newest_first = reversed(self._state.memory.held)
        while blocks := list(islice(newest_first, 256))[::-1]:
            first = blocks[0].position
            joined = self._block(first, np.concatenate([block.values for block in blocks]))
            yield joined[max(start - first, 0) : max(stop - first, 0)]
            if first <= start:
                return

    def _block(self, position: int, values: Array) -> Elements:
        tags, index = self._tags.at(position, len(values))
        return Elements(values, tags, index)

    def _add_step(self, kind: str, **details: Any) -> Record:
        record = {"kind": kind, "offered": self.episode.ledger.position, **details}
        self.log.add(record)
        return record
