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
class Report:
    """All of its text is plain, and may hold the user's. A renderer escapes it.

    Attributes:
        introduction: The data and the settings. `context` is the gist, for the top of a page.
        recommendation: What to use. A terminal puts the `lead` before it.
        findings: Why.
        figures: Makes a named `Picture` for each figure. Calling it loads matplotlib.
        as_json: Makes what `--json` prints.
        saving: What the recommendation saves.
        certainty: How sure it is.
        outlook: What an open verdict still needs.
        steps: Commands, each after its purpose.
        differences: How a deployed job differs from the simulated one.
        details: Every figure of each agent.
        verdicts: Each cell's label, and its own findings.
    """

    title: str
    context: list[str]
    introduction: list[str]
    table: TextTable
    recommendation: str
    findings: list[str]
    assumptions: list[str]
    versions: dict[str, str]
    figures: Callable[[], list[Any]]
    as_json: Callable[[], dict[str, Any]]
    lead: str = ""
    saving: Sequence[str] = ()
    certainty: Sequence[str] = ()
    outlook: Sequence[str] = ()
    steps: Sequence[tuple[str, str]] = ()
    differences: Sequence[str] = ()
    details: Sequence[TextTable] = ()
    verdicts: Sequence[tuple[str, list[str]]] = ()

    @property
    def reasons(self) -> list[str]:
        """The sentences that follow the recommendation on a screen."""
        return [*self.saving, *self.findings, *self.outlook]
