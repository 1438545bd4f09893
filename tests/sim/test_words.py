"""Templates filled with a scenario's words."""

import pytest

from poolstream.agents import Swap
from poolstream.sim import Feed, Oracle, Staff, Words, World
from poolstream.sim.demo import highest, uniform

FIELDS = [
    *("element", "elements", "an_element", "annotator", "annotators", "an_annotator"),
    *("label", "labels", "a_label", "pick", "picks", "a_pick"),
]


@pytest.mark.parametrize("field", [*FIELDS, *map(str.capitalize, FIELDS)])
def test_by_default_a_field_reads_as_its_name(field):
    assert Words().format("{" + field + "}") == field.replace("_", " ")


def test_fields_have_singulars_plurals_capitals_and_articles():
    words = Words("person/people", "MRI nurses", "assessments", "eBay sales")
    assert words.format("{Elements}: {an_element}, one {element}") == "People: a person, one person"
    assert words.format("{Annotator} gives {a_label}") == "MRI nurse gives an assessment"
    assert words.format("{A_label}. {Picks}") == "An assessment. EBay sales"


def test_users_text_is_left_as_it_is():
    words = Words("{labels}")
    assert words.format("{name}: {elements}", name="a {pick} label") == "a {pick} label: {labels}"


def test_reasons_against_exactness_are_in_the_worlds_words():
    world = World(words=Words("patients", "nurses"))
    source = world.source(Feed(uniform), hold=lambda x, rng: 10 * x)
    clinic = world.oracle(Oracle(staff=[Staff(), Staff(loss=0.1)]))
    world.agent(Swap(highest, 5, 2), source, clinic)
    assert world.run()["swap"].why_not_exact == [
        "how long a patient stays depends on the patient",
        "nurses differ in skill, so a response depends on who is free",
    ]
