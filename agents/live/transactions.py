"""One thread at a time changes a run, and each change reaches the journal whole or not at all."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from poolstream.agents.elements import Array
from poolstream.agents.errors import PoolstreamError
from poolstream.agents.live.journal.opening import open_journal, take_lock
from poolstream.agents.live.journal.read import Contents, StrPath, load, reading
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.lull import Lull
from poolstream.agents.live.progress import Alarms
from poolstream.agents.live.run import INTERRUPTED, Run
from poolstream.agents.live.settings import Terms
from poolstream.agents.live.stepper import Machine
from poolstream.agents.live.validation import Intake

T = TypeVar("T")


class Guard:
    """Owns the lock, the journal and the run. `tell` is called after each commit.

    An interrupt may land between any two lines. What it leaves half done is never committed, and
    the run is read from the journal again before it is next used.
    """

    def __init__(
        self,
        terms: Terms,
        intake: Intake,
        new: Contents,
        path: StrPath | None,
        *,
        salvage: bool,
        background: bool,
    ):
        self.lock, self.alarms = threading.RLock(), Alarms()
        self.halted: str | None = None
        self.tell: Callable[[Run], None] = lambda run: None
        self._terms, self._intake, self._background = terms, intake, background
        self._is_torn = False
        self._lull: Lull | None = None
        self._fitter: threading.Thread | None = None
        self._journal: Journal | None = None
        with ExitStack() as stack:
            if path is not None:
                place, lock = take_lock(path)
                stack.callback(lock.release)
                self._journal = open_journal(place, terms, new, salvage=salvage)
                stack.callback(self._journal.close)
            self._load(new)
            self._release = stack.pop_all()

    @property
    def run(self) -> Run:
        """Hold the lock too, to read more than one thing from it."""
        if self._is_torn:
            with self.lock:
                if self._is_torn and self.halted is None:
                    self._mend()
        return self._run

    def change(self, action: Callable[[Run], T], *, may_lull: bool = False) -> T:
        """Apply an action and commit it. Then make, outside the lock, any fit that it left due.

        With `may_lull`, the next elements may go by through `let_pass`.
        """
        due = None
        try:
            with self.lock:
                result = self._commit(action)
                due = self._claim()
                if due is not None and self._background:
                    self._fitter = threading.Thread(
                        target=self._fit_quietly, args=[due], daemon=True
                    )
                    self._fitter.start()
                    due = None
                self.tell(self._run)
                self._lull = Lull.of(self._run) if may_lull else None
            if due is not None:
                machine, due = due, None
                self._fit(machine)
        except Exception:
            self._lull = None
            if due is not None:  # A callback raised. The next call makes the fit.
                due.is_claimed = False
            raise
        except BaseException:  # An interrupt may have killed a fit, or kept it from starting.
            current = self._run.machine
            self._is_torn |= current is not None and current.is_due
            raise
        return result

    def let_pass(self, one: Array, at: float | None) -> bool:
        """Whether an element went by in a `Lull`. If not, it has still to be offered."""
        with self.lock:
            if self._lull is None or self._is_torn or self.halted is not None:
                return False
            try:
                return self._lull.let_pass(one, at)
            except BaseException as error:
                self._is_torn = not isinstance(error, Exception)
                raise

    def wait_for_fits(self) -> None:
        while (fitter := self._fitter) and fitter.is_alive():
            if fitter is threading.current_thread():
                return
            fitter.join()

    def close(self) -> None:
        if self._journal is not None and self._journal.is_forked:
            return  # The lock and the connection are the parent's.
        with self.lock:
            self.halted = "it was closed"
            self._release.close()

    def _commit(self, action: Callable[[Run], T]) -> T:
        self._lull = None
        self._require_running()
        run = self.run
        try:
            return self._applied(action, run)
        except BaseException as error:
            self._is_torn = not isinstance(error, Exception)
            raise

    def _applied(self, action: Callable[[Run], T], run: Run) -> T:
        try:
            result = action(run)
            self.alarms.check(run)
        except Exception:  # A refusal, or the agent's fault. What came before it stands.
            self._write(run)
            if run.machine is not None and run.machine.failure is not None:
                self.halted = f"the agent raised {run.machine.failure!r}"
            raise
        self._write(run)
        return result

    def _write(self, run: Run) -> None:
        if self._journal is not None:
            try:
                self._journal.commit(run.contents)
            except Exception as error:
                self.halted = f"writing the journal failed: {error}"
                raise

    def _claim(self) -> Machine | None:
        machine = self._run.machine
        if machine is None or not machine.is_due or machine.is_claimed:
            return None
        machine.is_claimed = True
        return machine

    def _fit(self, machine: Machine | None) -> None:
        """Elements that are offered meanwhile go by, as they do while a label is out."""
        while machine is not None:
            try:
                request = machine.think()
            except Exception as error:
                with self.lock:
                    if machine is self._run.machine:
                        self.halted = self.halted or f"the agent raised {error!r}"
                raise
            with self.lock:
                if self.halted is not None or machine is not self.run.machine:
                    return  # The run was closed, or its period ended.
                self._commit(partial(_fitted, request=request))
                machine = self._claim()
                try:
                    self.tell(self._run)
                except Exception:
                    if machine is not None:
                        machine.is_claimed = False
                    raise

    def _fit_quietly(self, machine: Machine) -> None:
        """A failure in the background is raised by the caller's next call."""
        try:
            self._fit(machine)
        except Exception as error:
            self.halted = self.halted or f"a background fit raised {error!r}"

    def _load(self, new: Contents | None = None) -> None:
        contents = new
        if self._journal is not None:
            self._journal.discard()
            with reading(self._journal.path) as database:
                contents = load(database, whole=True)
        assert contents is not None
        run = Run(self._terms, contents, self._intake, self._journal)
        run.start()
        self._run = run
        self._write(run)

    def _mend(self) -> None:
        try:
            self._lull, self._is_torn = None, False
            if self._journal is not None:
                self._load()
            else:
                self._run.abandon(INTERRUPTED)
                self._run.advance(inline=True)
        except BaseException:
            self._is_torn = True
            raise

    def _require_running(self) -> None:
        if self._journal is not None and self._journal.is_forked:
            raise PoolstreamError("this live run belongs to the process that opened its journal")
        if self.halted is not None:
            advice = " Reopen the journal to go on" if self._journal else ""
            raise PoolstreamError(f"this live run has stopped: {self.halted}.{advice}")


def _fitted(run: Run, request: Any) -> None:
    assert run.machine is not None
    run.machine.fitted(request)
    run.advance(inline=False)
