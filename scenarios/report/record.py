"""What is said of a study or a plan, apart from how it is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class TextTable(NamedTuple):
    """A table as it is printed. The first `words` columns hold words, and the rest figures."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]
    words: int = 1


@dataclass(frozen=True)
class Conclusion:
    """The sentences of a verdict.

    Attributes:
        recommendation: What to use.
        findings: Why.
        saving: What it saves.
        trades: What the alternatives would gain or cost.
        remarks: What qualifies the figures, and what else is worth knowing.
        certainty: Whether it is settled, or what it still needs.
    """

    recommendation: str
    findings: Sequence[str] = ()
    saving: Sequence[str] = ()
    trades: Sequence[str] = ()
    remarks: Sequence[str] = ()
    certainty: Sequence[str] = ()

    @property
    def sentences(self) -> list[str]:
        """All of them, in the order in which a screen shows them."""
        reasons = [*self.findings, *self.saving, *self.trades, *self.remarks, *self.certainty]
        return [self.recommendation, *reasons]


@dataclass(frozen=True)
class Report:
    """All of its text is plain, and may hold the user's. A renderer escapes it.

    Attributes:
        introduction: The data and the settings. `context` is the gist, for the top of a page.
        table: It fits a screen. If that leaves something out, a study
            in full has the `full_table`.
        conclusion: The verdict. A terminal puts the `lead` before it.
        figures: Makes a named `Picture` for each figure. Calling it loads matplotlib.
        as_json: Makes what `--json` prints.
        as_frame: Makes the table's figures as a data frame.
        run_page: Makes the HTML on which a typical run plays, if the study is at hand.
        steps: Commands, each after its purpose.
        differences: How a deployed job differs from the simulated one.
        details: Every figure of each agent.
        verdicts: Each cell's label, and its own verdict.
    """

    title: str
    context: list[str]
    introduction: list[str]
    table: TextTable
    conclusion: Conclusion
    assumptions: list[str]
    versions: dict[str, str]
    figures: Callable[[], list[Any]]
    as_json: Callable[[], dict[str, Any]]
    as_frame: Callable[[], Any]
    run_page: Callable[[], str] | None = None
    lead: str = ""
    full_table: TextTable | None = None
    steps: Sequence[tuple[str, str]] = ()
    differences: Sequence[str] = ()
    details: Sequence[TextTable] = ()
    verdicts: Sequence[tuple[str, list[str]]] = ()
