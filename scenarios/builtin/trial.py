"""A clinical trial's recruitment: whom to invite, judged by the events that the trial will see.

Patients come on weekdays, and stay interested for some days. One who is invited may decline, is
screened by telephone, and then queues for a nurse, but not for ever. A patient is a risk from 0 to
1, and the response is a nurse's grading of it as high or low.
"""

from typing import Any, ClassVar

import numpy as np

from poolstream.agents import UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.scenarios import values as v
from poolstream.scenarios.options import option
from poolstream.scenarios.scenario import Actors, Scenario, Trial
from poolstream.sim import DECLINED, Oracle, Sampler, Words, World

_HIGH_RISK = 0.4


def _patients(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    risks = rng.beta(2, 5, n)
    return risks, risks > _HIGH_RISK


def riskiest(history: list[Pair]) -> Any:
    return lambda risks: risks


def _outcomes(enrolled: list[Pair]) -> dict[str, float]:
    return {
        "events": sum(risk for risk, _ in enrolled),
        "enrolled": len(enrolled),
        "misgraded": sum(is_high != (risk > _HIGH_RISK) for risk, is_high in enrolled),
    }


class Recruitment(Scenario):
    """Recruitment through two oracles in turn: the telephone screen, and then the clinic."""

    world_settings = ("decline",)
    words = Words("patients", "nurses", "assessments", "enrolments")
    about = (
        "Generated patients. An event is expected of each enrolled one with the patient's risk.",
    )
    defaults: ClassVar = {
        "agents": "swap,quantile,first",
        "pool_size": 100,
        "budget": 30,
        "lag": 6,
        "count_acceptances": True,
        "rate": "0 for 8h, " + "6/h for 10h, 0 for 14h, " * 4 + "6/h for 10h, 0 for 54h",
        "hold": "gamma(4, scale=3d)",
        "decline": 0.25,
        "max_wait": "expon(scale=3d)",
        "staff": [
            {
                "name": "senior",
                "shift": "Mon-Fri 08:00-12:00",
                "label_time": "1h",
                "label_cost": 90,
                "label_noise": 0.02,
            },
            {
                "name": "junior",
                "shift": "Mon-Thu 12:00-17:00",
                "label_time": "2h",
                "label_cost": 60,
                "label_noise": 0.1,
            },
        ],
    }
    ineligible: float = option(0.15, v.share, "The share of patients whom the screen turns away.")

    def trial(self, seed: int) -> Trial:
        return Trial(UtilityRule(riskiest), Sampler(_patients), _outcomes, classes=(False, True))

    def build_world(self, world: World, trial: Trial) -> Actors:
        def screen(risk: float, grade: bool, rng: np.random.Generator) -> Any:
            return DECLINED if rng.random() < self.ineligible else grade

        telephone = Oracle(label_time=600, price=5, respond=screen, decline=self.settings.decline)
        nurses = self.usual_oracle(trial, decline=0)
        desks = [world.oracle(telephone, name="screen"), world.oracle(nurses, name="clinic")]
        return Actors(self.usual_source(world, trial), desks)
