"""`poolstream audit`: test whether agents' picks have the pool's law."""

from dataclasses import asdict
from typing import Any

import click

from poolstream.scenarios.builtin import all_options
from poolstream.scenarios.cli.flags import as_json, flags, scenario_option, subject
from poolstream.scenarios.cli.screen import say, show_json, working
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.loading import explained
from poolstream.scenarios.studies.study import Study
from poolstream.scenarios.values import share
from poolstream.sim.study.audit import DEFAULT_PAIRS, Audit, audits

_NOT_TAKEN = (
    *("data", "agents", "shared", "exclusive", "period", "periods", "time_limit", "allow_leak"),
    *("replay", "time_column", "source_column", "source_rates"),
)


@click.command()
@click.argument("data")
@scenario_option
@click.option(
    "--agents", "--agent", default="swap", show_default=True, metavar="X", help="Agents to test."
)
@click.option(
    "--pairs", default=DEFAULT_PAIRS, show_default=True, help="The most pairs of runs for each."
)
@click.option(
    "--alpha", default="5%", show_default=True, help="The chance of a false 'differs' for each."
)
@flags(*all_options(), without=_NOT_TAKEN)
@flags(Effort, only=["jobs", "cluster"])
@as_json
def command(
    data: str, scenario: str | None, pairs: int, alpha: str, as_json: bool, **options: Any
) -> None:
    """It compares pairs of runs until they differ. Ctrl-C prints what it has found so far."""
    found: dict[str, Audit] = {}
    try:
        with working("pairs") as progress:
            study = Study(**subject(data, scenario, options))
            (cell,) = study.cells
            settings = cell.settings
            replication = cell.replication(0)
            total = pairs * len(cell.agents)
            for number, (name, agent) in enumerate(cell.agents.items()):
                progress(number * pairs, total)
                so_far = audits(
                    agent,
                    replication.trial.stream,
                    pairs=pairs,
                    seed=settings.seed,
                    alpha=share(alpha),
                    features={"the outcome": replication.headline},
                    jobs=study.effort.jobs,
                    cluster=study.effort.cluster,
                    arrivals=cell.world.feeds[0].arrivals,
                    oracle=[queue.oracle for queue in cell.world.queues],
                    hold=cell.world.given_hold,
                    think=settings.think,
                    count_acceptances=settings.count_acceptances,
                    deadline=settings.deadline,
                    max_elements=settings.max_elements,
                )
                with explained(f"the audit of {name} failed (seed {settings.seed})"):
                    for audit in so_far:
                        found[name] = audit
                        progress(number * pairs + audit.pairs, total)
    except KeyboardInterrupt:
        if not found:
            raise
    if as_json:
        show_json({name: _json(audit) for name, audit in found.items()})
    else:
        say([*cell.scenario.about, *map(str, found.values())])


def _json(audit: Audit) -> dict[str, Any]:
    return asdict(audit) | {"differs": audit.differs, "verdict": str(audit)}
