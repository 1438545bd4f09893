"""What a live run did in each period, as `status` shows it and `plot` draws it."""

from datetime import UTC, datetime
from typing import Any

from poolstream.agents.live import RunState
from poolstream.agents.live.clock import LATEST_TIME
from poolstream.scenarios.live.options import stored_schema
from poolstream.scenarios.readers.times import EARLIEST_DATE
from poolstream.scenarios.schema import Task

_RARE = 0.1


def positive_class(state: RunState) -> Any:
    """The one that was named. Of two classes it is else a rare one, or the greater. Or None."""
    labels = [y for _, y in state.labels]
    schema = stored_schema(state).with_labels(labels)
    named = state.about.get("options", {}).get("positive")
    if named is not None:
        return next((y for y in schema.classes if str(y).casefold() == named.casefold()), named)
    if len(schema.classes) != 2 or schema.task is Task.REGRESSION:
        return None
    rarer = min(schema.classes, key=labels.count)
    return rarer if labels.count(rarer) < _RARE * len(labels) else max(schema.classes, key=str)


def period_records(state: RunState, last: int) -> list[dict[str, Any]]:
    """For each of the last periods its start, picks, labels, positives, and its checks' quality."""
    positive = positive_class(state)
    return [
        {
            "start": period.start,
            "picks": period.picks,
            "labels": len(period.labels),
            "positives": None if positive is None else period.labels.count(positive),
            "quality": period.quality._asdict(),
        }
        for period in state.periods(last=last)
    ]


def moment(seconds: float) -> str:
    """A date, if the run's clock looks like Unix time."""
    if EARLIEST_DATE < seconds < LATEST_TIME:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"time {seconds:,.0f}"
