"""One thread at a time changes a run, and each change reaches the journal whole or not at all.

An interrupt may land between any two lines. What it leaves half done is never committed, and the
run is read from the journal again before it is next used.
"""

import math
import threading
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TypeVar

from poolstream.agents.errors import PoolstreamError
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.progress import Watchdog
from poolstream.agents.live.run import INTERRUPTED, LiveRun
from poolstream.agents.live.state import RunState
from poolstream.agents.live.stepper import Stepper

T = TypeVar("T")

_INBOX_SECONDS = 0.5
"""Offers look this often for labels that another process has left in the journal."""


class Transactions:
    """Owns the lock, the journal and the run.

    Args:
        make_run: Makes the run that goes on from a state.
        store: The journal, or for a run without one its first state.
        background: Whether each fit runs on a thread of its own.

    Attributes:
        halted: Why the run takes nothing more, if it does not.
        after_commit: Is called with the lock held.
    """

    def __init__(
        self,
        make_run: Callable[[RunState], LiveRun],
        store: Journal | RunState,
        *,
        background: bool,
    ):
        self.lock = threading.RLock()
        self.halted: str | None = None
        self.after_commit: Callable[[LiveRun], None] = lambda run: None
        self.journal = store if isinstance(store, Journal) else None
        self._make_run = make_run
        self._background = background
        self._watchdog = Watchdog()
        self._is_torn = False
        self._inbox_read = -math.inf
        self._fitter: threading.Thread | None = None
        try:
            self._start(store.load() if isinstance(store, Journal) else store)
        except BaseException:
            self.close()
            raise

    @property
    def run(self) -> LiveRun:
        """Hold the lock too, to read more than one thing from it."""
        if self._is_torn:
            with self.lock:
                if self._is_torn and self.halted is None:
                    self._mend()
        return self._run

    def change(
        self, action: Callable[[LiveRun], T], at: float | None = None, *, is_offer: bool = False
    ) -> T:
        """Take any labels in the journal's inbox, apply an action `at` a time, and commit both.

        An offer makes the fits that fall due, so that picks do not depend on timing. Any other
        change leaves them until it has released the lock.
        """

        def act(run: LiveRun) -> T:
            run.makes_fits = is_offer and not self._background
            if self.journal and (not is_offer or monotonic() > self._inbox_read + _INBOX_SECONDS):
                self._inbox_read = monotonic()
                if imported := self.journal.take_inbox():
                    run.import_labels(imported, at)
            return action(run)

        try:
            with self.lock:
                result = self._commit(act)
                stepper = self._claim_fit()
            self._fit(stepper)
        except Exception:
            raise
        except BaseException:  # It may have killed a fit, or kept one from starting.
            current = self._run.stepper
            self._is_torn |= bool(current and current.due)
            raise
        return result

    def wait_for_fits(self) -> None:
        """Return once no fit is running in the background."""
        while (fitter := self._fitter) and fitter.is_alive():
            if fitter is threading.current_thread():
                return
            fitter.join()

    def close(self) -> None:
        """Release the journal, unless it belongs to the parent of this process."""
        if self.journal and self.journal.is_forked:
            return
        with self.lock:
            self.halted = "it was closed"
            if self.journal:
                self.journal.close()

    def _commit(self, action: Callable[[LiveRun], T]) -> T:
        self._require_running()
        run = self.run
        try:
            result = self._apply(action, run)
        except BaseException as error:
            self._is_torn = not isinstance(error, Exception)
            raise
        self.after_commit(run)
        return result

    def _apply(self, action: Callable[[LiveRun], T], run: LiveRun) -> T:
        try:
            result = action(run)
            run.advance()
            self._watchdog.check(run)
        except Exception:  # A refusal, or the agent's fault. What came before it stands.
            self._write(run)
            if run.failure is not None:
                self.halted = f"the agent raised {run.failure!r}"
            raise
        self._write(run)
        return result

    def _write(self, run: LiveRun) -> None:
        if self.journal:
            try:
                self.journal.commit(run.state)
            except Exception as error:
                self.halted = f"writing the journal failed: {error}"
                raise

    def _claim_fit(self) -> Stepper | None:
        """The stepper whose fit this thread must now make, if there is one."""
        stepper = self._run.stepper
        if stepper is None or stepper.due is None or stepper.due.is_claimed:
            return None
        stepper.due.is_claimed = True
        if self._background and self._fitter is not threading.current_thread():
            self._fitter = threading.Thread(target=self._fit_quietly, args=[stepper], daemon=True)
            self._fitter.start()
            return None
        return stepper

    def _fit(self, stepper: Stepper | None) -> None:
        """Elements that are offered meanwhile go by, as they do while a label is out."""
        while stepper is not None:
            try:
                request = stepper.think()
            except Exception as error:
                with self.lock:
                    if stepper is self._run.stepper:
                        self.halted = self.halted or f"the agent raised {error!r}"
                raise
            with self.lock:
                if self.halted is not None or stepper is not self.run.stepper:
                    return  # The run was closed, or its period ended.
                self._commit(partial(_go_on, stepper, request))
                stepper = self._claim_fit()

    def _fit_quietly(self, stepper: Stepper) -> None:
        """A failure in the background is raised by the caller's next call."""
        try:
            self._fit(stepper)
        except Exception as error:
            self.halted = self.halted or f"a background fit raised {error!r}"

    def _start(self, state: RunState) -> None:
        run = self._make_run(state)
        run.start()
        self._run = run
        self._write(run)

    def _mend(self) -> None:
        try:
            self._is_torn = False
            if self.journal:
                self._start(self.journal.load())
            else:
                self._run.abandon(INTERRUPTED)
                self._run.makes_fits = True
                self._run.advance()
        except BaseException:
            self._is_torn = True
            raise

    def _require_running(self) -> None:
        if self.journal and self.journal.is_forked:
            raise PoolstreamError("this live run belongs to the process that opened its journal")
        if self.halted is not None:
            advice = " Reopen the journal to go on" if self.journal else ""
            raise PoolstreamError(f"this live run has stopped: {self.halted}.{advice}")


def _go_on(stepper: Stepper, request: object, run: LiveRun) -> None:
    run.makes_fits = False
    stepper.fitted(request)
