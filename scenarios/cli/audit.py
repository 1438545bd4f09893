from dataclasses import asdict, replace
from typing import Any

import click

from poolstream.scenarios.catalogue import all_options
from poolstream.scenarios.cli.flags import as_json, flags
from poolstream.scenarios.cli.screen import say, show_json, working
from poolstream.scenarios.cli.subject import scenario_option, subject
from poolstream.scenarios.failure import explained
from poolstream.scenarios.settings import Effort, arrivals_at
from poolstream.scenarios.study import Study
from poolstream.scenarios.values import share
from poolstream.sim.study.audit import DEFAULT_PAIRS, Audit, audits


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
@flags(
    *all_options(),
    without=[
        "data",
        "agents",
        "shared",
        "allow_leak",
        "replay",
        "time_column",
        "source_column",
        "source_rates",
    ],
)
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
            (experiment,) = study.experiments
            s, trial = experiment.settings, experiment.trial(0)
            for name, agent in experiment.agents.items():
                findings = audits(
                    agent,
                    trial.stream,
                    pairs=pairs,
                    seed=s.seed,
                    alpha=share(alpha),
                    features={experiment.scenario.outcome.name: trial.outcome},
                    jobs=study.effort.jobs,
                    cluster=study.effort.cluster,
                    arrivals=arrivals_at(s.rate, s),
                    oracle=replace(experiment.oracle, respond=trial.respond),
                    deadline=s.deadline,
                    max_elements=s.max_elements,
                )
                with explained(f"the audit of {name} failed (seed {s.seed})"):
                    for found[name] in findings:
                        progress(found[name].pairs, pairs)
    except KeyboardInterrupt:
        if not found:
            raise
    if as_json:
        show_json(
            {
                name: asdict(a) | {"differs": a.differs, "verdict": str(a)}
                for name, a in found.items()
            }
        )
    else:
        say([*experiment.scenario.about, *map(str, found.values())])
