"""What is said of a study or a plan, apart from how it is shown."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class TextTable(NamedTuple):
    """A table as it is printed. The first `words` columns hold words, and the rest figures.

    `spare` has the numbers of the rows that it can do without, the least wanted first.
    """

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]
    words: int = 1
    spare: Sequence[int] = ()

    def shortened(self, by: int) -> "TextTable":
        """Leave out so many spare rows, as far as it has them, and say so in its title."""
        hidden = self.spare[: max(by, 0)]
        if not hidden:
            return self
        rows = [row for number, row in enumerate(self.rows) if number not in hidden]
        title = f"{self.title}; {len(rows)} of the {len(self.rows)} rows that --json has"
        return self._replace(title=title, rows=rows, spare=())


@dataclass(frozen=True)
class Report:
    """All of its text is plain, and may hold the user's. A renderer escapes it.

    Attributes:
        introduction: The data and the settings. Its first and last lines are the gist.
        verdict: The recommendation, and then the reasons for it and what qualifies it.
        figures: Makes a `Picture` for each figure, the main ones first. It loads matplotlib.
        as_json: Makes what `--json` prints.
        as_frame: Makes the table's figures as a data frame.
        run_page: Makes the HTML on which a typical run plays, if the study is at hand.
        lead: What a terminal puts before the verdict.
        steps: Commands, each after its purpose.
        differences: How a deployed job differs from the simulated one.
        details: Every figure of each agent.
    """

    title: str
    introduction: list[str]
    table: TextTable
    verdict: list[str]
    assumptions: list[str]
    versions: dict[str, str]
    figures: Callable[[], list[Any]]
    as_json: Callable[[], dict[str, Any]]
    as_frame: Callable[[], Any]
    run_page: Callable[[], str] | None = None
    lead: str = ""
    steps: Sequence[tuple[str, str]] = ()
    differences: Sequence[str] = ()
    details: Sequence[TextTable] = ()


def strict(value: dict[str, Any]) -> dict[str, Any]:
    """Return a value as strict JSON has it: with lists for tuples, and None for infinity."""
    return dict(json.loads(json.dumps(value), parse_constant=lambda _: None))
