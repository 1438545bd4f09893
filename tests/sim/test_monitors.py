"""Monitors that stop a run once their estimate is precise enough."""

import pytest
from matplotlib.figure import Figure

from poolstream.agents import First, InputError, QuantileFilter, Swap
from poolstream.sim import Feed, Oracle, Process, Regular, Trace, World, analyse, plots
from poolstream.sim.demo import highest, uniform
from poolstream.sim.estimate import FrequencyEstimator

MANY = First(highest, 10_000, 10_000)


def after(count):
    return lambda estimator: estimator.count >= count


def monitored(agent, oracle, until, **options):
    """A run in a world whose monitor comes before its agent, as in a scenario."""
    world = World()
    desk = world.oracle(oracle)
    world.monitor(lambda x, y: y, on=desk, estimator=FrequencyEstimator(), until=until)
    world.agent(agent, world.source(Feed(uniform, Regular(1))), desk, **options)
    (run,) = world.run().values()
    return run


def test_a_run_ends_at_the_first_value_that_is_precise_enough(tmp_path):
    run = monitored(MANY, Oracle(), lambda estimator: estimator.relative_error <= 0.2)
    alone = FrequencyEstimator()
    for _, y in run.output:
        assert alone.relative_error > 0.2
        alone.update(y)
    assert alone.relative_error <= 0.2
    assert (run.finished, run.reason, run.duration) == (True, "precise enough", alone.count)
    assert "the run is unfinished" not in run.why_not_exact
    run.trace.save(tmp_path / "run.jsonl")
    trace = Trace.load(tmp_path / "run.jsonl")
    assert [event.detail for event in trace.of("end")] == ["precise enough"]
    assert analyse(trace).selected == run.selected == alone.count


def dawdler(env, port):
    while True:
        yield env.timeout(1.5)
        yield port.observe()
        port.select()


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        (MANY, {}),
        (MANY, {"count_acceptances": True}),
        (First(highest, 2, 2), {"period": 7, "periods": 100}),
        (Swap(highest, 40, 30, lag=3), {"think": 4}),
        (QuantileFilter(highest, 12, 3, lag=3), {"period": 30, "periods": 100}),
        (Process(highest, 100, 100, dawdler), {}),
    ],
)
def test_a_stopped_agent_selects_no_more_and_gets_the_responses_that_it_waits_for(agent, options):
    run = monitored(agent, Oracle(label_time=9.25), after(5), **options)
    stopped = run.trace.of("estimate")[4].time
    assert (run.finished, run.reason) == (True, "precise enough")
    assert max(event.time for event in run.trace.of("select")) <= stopped
    assert len(run.output) == len(run.trace.of("keep")) > 0
    assert analyse(run.trace).observed == run.observed


def test_a_deadline_still_cuts_off_the_last_responses():
    run = monitored(MANY, Oracle(label_time=10.25), after(2), deadline=50)
    assert (run.finished, run.reason, run.selected) == (False, "deadline", 21)


@pytest.mark.parametrize("oracle", [Oracle(), Oracle(label_time=10)])
def test_an_agent_that_has_made_all_its_picks_is_not_stopped(oracle):
    assert monitored(First(highest, 3, 3), oracle, after(3)).reason is None


def test_a_monitor_that_can_stop_a_run_costs_its_exactness():
    agent = Swap(highest, 20, 5)
    assert monitored(agent, Oracle(), until=None).exact
    for count in (2, 1000):
        (why,) = monitored(agent, Oracle(), after(count)).why_not_exact
        assert "a monitor can stop the run early" in why


def test_a_monitor_stops_the_agents_of_its_oracle_and_on_a_timer_all():
    world = World()
    source = world.source(Feed(uniform, Regular(1)))
    ours = world.oracle()
    world.agent(MANY, source, ours, name="ours")
    world.agent(MANY, source, world.oracle(name="other desk"), name="other")
    world.monitor(lambda x, y: y, on=ours, until=after(5))
    world.monitor(lambda: 0.5, every=10.25, until=after(2), name="timer")
    assert {name: run.duration for name, run in world.run().items()} == {"ours": 5, "other": 20.5}


def test_until_must_be_a_function():
    with pytest.raises(InputError, match="until must be a function of the estimator"):
        monitored(MANY, Oracle(), until=0.05)


@pytest.mark.parametrize("name", ["monitor", "share of positive labels"])
def test_a_monitors_axis_label_fits_the_figure(name):
    world = World()
    desk = world.oracle()
    world.agent(First(highest, 5, 5), world.source(Feed(uniform, Regular(1))), desk)
    world.monitor(lambda x, y: y, on=desk, name=name)
    world.run()
    figure = Figure(figsize=(6, 3), layout="constrained")
    label = plots.monitored(world.trace, name, figure.subplots()).yaxis.label
    figure.draw_without_rendering()
    assert all(figure.bbox.contains(*corner) for corner in label.get_window_extent().corners())
    assert label.get_text().endswith("past")
