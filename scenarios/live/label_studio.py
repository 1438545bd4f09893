"""A Label Studio project as the place where a live run's tickets are labelled.

Each task carries a mark that names its run and its ticket, and each annotation is delivered under
its id and version. So the project and the journal can be compared at any time, and neither side
keeps a queue that a restart could lose.
"""

import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from poolstream.agents import NO_LABEL, InputError, Live
from poolstream.agents.ledger import abridged
from poolstream.agents.live import State, Ticket
from poolstream.scenarios.live.project import (
    DENIED,
    TOKEN,
    Changes,
    Overview,
    Project,
    RequestError,
    moment,
)
from poolstream.scenarios.live.values import as_text, plain
from poolstream.scenarios.readers.exports import MARK, PATH_SEPARATOR, answers_in
from poolstream.scenarios.schema import Schema

Annotation = dict[str, Any]

_SOURCE = "label-studio"
_UNLABELLED = (State.OPEN, State.EXPIRED)
_TRIES = 3
"""A task counts as refused once it has failed so often, each time just after a good request."""


class Courier:
    """Sends a run's open tickets to a project, and delivers what comes back, on its own thread."""

    def __init__(
        self, project: Project, warn: Callable[[str], None], schema: Schema, *, every: float
    ):
        self._project = project
        self._warn = warn
        self._schema = schema
        self._changes = Changes(project)
        self._sender = _Sender(project, warn)
        self._refused_answers: dict[int, str] = {}
        """The tickets whose newest annotation was refused, each with that annotation."""
        self._is_down = False
        self._every: float | None = every
        """The seconds between exchanges. None once it is to stop."""
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self.failure: Exception | None = None

    def check(self) -> None:
        """Refuse a wrong token or project. A server that is down is waited for."""
        try:
            self._project.overview()
        except RequestError as error:
            if error.status in DENIED:
                raise self._denial(error) from None

    def start(self, live: Live) -> None:
        """Catch up first, so that a finished run still takes the latest corrections."""
        self.exchange(live)
        self._thread = threading.Thread(target=self._serve, args=[live], daemon=True)
        self._thread.start()

    def finish(self, live: Live) -> int:
        """Take what has come since the last poll, and count the refused tasks and answers."""
        self.stop()
        if self._thread is not None:
            self._thread.join()
        self._changes.look_back()
        self.exchange(live)
        self._warn("To take later changes from Label Studio, give the same command again.")
        return len(self._refused_answers) + self._sender.count_refused(live)

    def wake(self) -> None:
        """Send new tickets at once, unless the server is down."""
        if not self._is_down:
            self._wake.set()

    def require_sound(self) -> None:
        """Raise the error that ended the thread, if one has."""
        if self.failure is not None:
            raise self.failure

    def stop(self) -> None:
        """End the thread, after any exchange that is under way."""
        self._every = None
        self._wake.set()

    def exchange(self, live: Live) -> None:
        """Reading comes first: it finds any task that was made though its request failed."""
        try:
            overview = self._project.overview()
            if overview.task_count < len(self._changes.ids):  # Only a full reading shows which.
                self._changes = Changes(self._project)
            for tasks in self._changes.read():
                self._take_tasks(live, tasks, overview)
            self._skip_deleted(live)
            self._changes.ids.update(self._sender.send(live, overview.variables))
        except RequestError as error:
            if error.status in DENIED and error.is_own:
                raise self._denial(error) from None
            if not self._is_down:
                self._warn(f"Label Studio cannot be reached ({error}). Tickets wait until it can")
            self._is_down = True
        else:
            if self._is_down:
                self._warn("Label Studio can be reached again")
            self._is_down = False

    def _denial(self, error: RequestError) -> InputError:
        remedy = "the address, and that the project exists" if error.status == 404 else TOKEN
        return InputError(f"{self._project.address}: {error}. Check {remedy}")

    def _serve(self, live: Live) -> None:
        while every := self._every:
            self._wake.wait(every)
            self._wake.clear()
            if self._every is None:
                return
            try:
                self.exchange(live)
            except Exception as error:
                self.failure = error
                return

    def _take_tasks(self, live: Live, tasks: list[Any], overview: Overview) -> None:
        if not tasks:
            return
        marks = {_mark(live, ticket): ticket.ticket for ticket in live.selections}
        changed = {}
        for task in tasks:
            if number := marks.get(str((task.data or {}).get(MARK))):
                changed[number] = self._sender.tasks.setdefault(number, {})
                changed[number][task.id] = [dict(entry) for entry in task.annotations or []]
        for number, copies in changed.items():
            self._take(live, live.ticket(number), chain(*copies.values()), overview)

    def _take(
        self, live: Live, ticket: Ticket, annotations: Iterable[Annotation], overview: Overview
    ) -> None:
        """Deliver the annotation that stands, unless it is the one that was last delivered."""
        sources = [answer.source or "" for answer in ticket.answers]
        last = next((source for source in reversed(sources) if source.startswith(_SOURCE)), "")
        standing = _standing(annotations, overview.question)
        version = "none"
        if standing is not None:
            version = f"{standing['id']} {moment(standing['updated_at']).isoformat()}"
        if version == self._refused_answers.get(ticket.ticket):
            return
        self._refused_answers.pop(ticket.ticket, None)
        if last.startswith(f"{_SOURCE} {version}"):
            return
        # An annotation stands again when a newer one is deleted, and each source counts only once.
        source = f"{_SOURCE} {version} #{len(sources)}"
        try:
            if standing is not None and not standing["was_cancelled"]:
                live.deliver(ticket.ticket, self._label(live, standing, overview), source)
            elif standing is not None or (last and ticket.answered):
                live.deliver(ticket.ticket, NO_LABEL, source)
                if ticket.answered:
                    self._warn(
                        f"Ticket {ticket.ticket} has no label in Label Studio, and keeps"
                        f" {ticket.y!r:.60} until it gets one there"
                    )
        except (ValueError, TypeError) as error:
            if live.halted:
                raise
            self._refused_answers[ticket.ticket] = version
            self._warn(f"Label Studio's answer for ticket {ticket.ticket} was refused: {error}")

    def _label(self, live: Live, annotation: Annotation, overview: Overview) -> Any:
        schema = self._schema.with_labels(label for _, label in live.labels)
        names = overview.choices
        if _likeness(names.keys(), schema) > _likeness(names.values(), schema):
            names = {}  # The run's classes are the aliases.
        answers = answers_in(annotation, names).get(overview.question, [])
        if len(answers) != 1:
            raise InputError(f"it has {len(answers)} labels, and needs one. Update it there")
        (y,) = answers
        if schema.classes and not schema.has_numeric_labels:
            y = str(y)
        return schema.parse_label(y)

    def _skip_deleted(self, live: Live) -> None:
        """A label stays when its task is deleted, since finished tasks are often cleared away."""
        tasks = self._sender.tasks
        skipped = []
        for number in [number for number in tasks if self._changes.ids.isdisjoint(tasks[number])]:
            task = max(tasks.pop(number))
            self._refused_answers.pop(number, None)
            if live.ticket(number).state in _UNLABELLED:
                live.deliver(number, NO_LABEL, f"{_SOURCE} deleted {task}")
                skipped.append(number)
        if skipped:
            self._warn(f"Skipped tickets {abridged(skipped)}, whose tasks were deleted")


class _Sender:
    """Makes a task of each ticket that needs a label. One that fails holds up no other.

    Attributes:
        tasks: By ticket, the id and the annotations of its task, and of any copy of that.
    """

    def __init__(self, project: Project, warn: Callable[[str], None]):
        self.tasks: dict[int, dict[int, list[Annotation]]] = {}
        self._project = project
        self._warn = warn
        self._failures: Counter[int] = Counter()
        self._rejected: set[int] = set()
        """The tickets that it is no use to send again."""
        self._may_expire = True
        """False from a refusal until a task is taken: the fault may be the whole project's."""

    def send(self, live: Live, variables: dict[str, str]) -> Iterator[int]:
        """Yield each new task's id. Those that have failed go last."""
        for ticket in sorted(self._unsent(live), key=lambda ticket: self._failures[ticket.ticket]):
            number = ticket.ticket
            if number in self._rejected:
                continue
            try:
                data = {**task_data(ticket, variables), MARK: _mark(live, ticket)}
                task = self._project.add(data)
            except RequestError as error:
                if error.status in (401, 404, 429):
                    raise
                self._fail(live, number, error)
                if error.status is None:  # If the server is down, each would wait for its timeout.
                    return
            else:
                self._may_expire = True
                self.tasks[number] = {task: []}
                yield task

    def count_refused(self, live: Live) -> int:
        """How many tickets have neither a task nor a label, though they were sent."""
        return sum(ticket.ticket in self._failures for ticket in self._unsent(live))

    def _unsent(self, live: Live) -> list[Ticket]:
        tickets = [ticket for ticket in live.selections if ticket.state in _UNLABELLED]
        return [ticket for ticket in tickets if ticket.ticket not in self.tasks]

    def _fail(self, live: Live, number: int, error: RequestError) -> None:
        self._failures[number] += 1
        if error.status is not None and error.status < 500 and error.status != 408:
            self._rejected.add(number)
            remedy = "Mend the project and restart, to send it again"
        elif self._failures[number] == _TRIES:
            remedy = "It is sent again at each poll"
        else:
            return
        if self._may_expire:
            live.expire(number)
            remedy += ". The run goes on without its label"
        self._may_expire = False
        self._warn(f"Label Studio refused ticket {number}: {error}. {remedy}")


def _standing(annotations: Iterable[Annotation], question: str) -> Annotation | None:
    """The newest annotation with an answer, or else a skip, or else an empty one."""

    def rank(annotation: Annotation) -> tuple[bool, bool, datetime]:
        is_skip = bool(annotation["was_cancelled"])
        has_answer = not is_skip and bool(answers_in(annotation).get(question))
        return has_answer, is_skip, moment(annotation["updated_at"])

    return max(annotations, key=rank, default=None)


def _likeness(words: Iterable[str], schema: Schema) -> int:
    """How many of some words are labels of the run, or steps in the path of one."""
    if schema.has_numeric_labels:
        return sum(bool(re.fullmatch(r"-?[\d.]+", word)) for word in words)
    known = {step for label in schema.classes for step in str(label).split(PATH_SEPARATOR)}
    return sum(str(schema.parse_label(word)) in known for word in words)


def task_data(ticket: Ticket, variables: dict[str, str]) -> dict[str, Any]:
    """A record's fields keep their names. A variable that names none shows the whole element."""
    x = plain(ticket.x)
    data = dict(x) if isinstance(x, dict) else {}
    for name, tag in variables.items():
        if tag == "Table" and name not in data:
            data[name] = x if isinstance(x, dict) else {"x": x}
        elif data.get(name, x) is None:
            data[name] = ""
        elif name not in data or isinstance(data[name], int | float):
            data[name] = as_text(data.get(name, x))
    if ticket.id is not None:
        data = {"id": ticket.id, **data}
    # Half an emoji has no UTF-8, and becomes a question mark.
    return dict(json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")))


def _mark(live: Live, ticket: Ticket) -> str:
    """With the position, a journal that was restored from a copy mistakes no ticket for another."""
    return f"{live.name}:{ticket.ticket}:{ticket.position}"
