"""What every agent promises, on both drivers."""

import pickle
from fractions import Fraction
from functools import partial
from itertools import count

import numpy as np
import pytest

from poolstream.agents import (
    Dynamic,
    Elements,
    General,
    InputError,
    Live,
    Lookahead,
    Paced,
    Pool,
    QuantileFilter,
    Secretary,
    Setting,
    Swap,
)
from poolstream.agents.algorithms import AGENTS as CATALOGUE
from poolstream.agents.algorithms import secretary, swap
from poolstream.agents.scoring import contest
from poolstream.sim import Sampler, Table, Timestamps, check_causality, simulate
from poolstream.sim.demo import highest, uniform
from poolstream.sim.source import chunks
from tests import problems
from tests.agents import broken
from tests.drivers import (
    SLOW,
    elements,
    feed,
    feed_timed,
    held,
    instant,
    live_held,
    live_slow,
    slow,
)
from tests.problems import (
    INFORMED,
    LEVEL,
    POOL_DEPENDENT,
    RANDOMISED,
    SKIPPING,
    TIED,
    is_near,
    p_value,
)

AGENTS = {name: partial(kind, **fixed) for name, (kind, fixed) in CATALOGUE.items()} | {
    "dynamic": partial(Dynamic, sample=[0, 0, 1, 2]),  # A live run has no other.
    "paced-lag": partial(Paced, lag=2),
    "secretary-1": partial(Secretary, strategy=1),
    "lookahead-0": partial(Lookahead, reach=0),
    "lookahead-2": partial(Lookahead, reach=2),
    "pool-batch": partial(Pool, batch=2),
    "swap-batch": partial(Swap, batch=2),
    "quantile-batch": partial(QuantileFilter, batch=2),
    "pool-lag": partial(Pool, lag=2),
    "swap-lag": partial(Swap, lag=2),
    "lookahead-lag": partial(Lookahead, lag=2),
    "lookahead-2-lag": partial(Lookahead, reach=2, lag=2),
    "quantile-lag": partial(QuantileFilter, lag=2),
    "swap-batch-lag": partial(Swap, batch=2, lag=2),
}
EXAMPLES = {name: make(highest, 4, 3) for name, make in AGENTS.items()}
EXACT = [name for name, agent in EXAMPLES.items() if agent.exact]
STREAMING = [name for name, agent in EXAMPLES.items() if agent.setting is Setting.STREAM]
ANY_RULE = ["pool", "swap", "general", "wait", "nowait"]
every_agent = pytest.mark.parametrize("name", AGENTS)


def law_p_value(make, problem, pool_size, budget, drive, runs=1000):
    agent = make(problem.rule, pool_size, budget, reference=problem.reference or None)
    law = problem.law(pool_size, budget, agent.batch, agent.lag)
    seeds, stream = range(400 if agent.name == "general" else runs), problem.stream
    return p_value(law, (drive(agent, stream, seed) for seed in seeds))


def cases(names, later=()):
    """The drivers in `later` run with the slow tests."""
    return [
        pytest.param(
            name, drive, id=f"{name}-{drive.__name__}", marks=[pytest.mark.slow] * (drive in later)
        )
        for name in names
        for drive in (instant, slow, live_slow)
        if drive is not live_slow or name in STREAMING
    ]


def test_the_enumeration_matches_values_computed_elsewhere():
    law = problems.REFERENCE.law(4, 2)
    assert (len(law), sum(law.values())) == (48, 1)
    assert law[(0, 0), (0, 0)] == Fraction(256, 15625)
    assert law[(1, 1), (2, 1)] == Fraction(7539, 100000)
    assert law[(2, 1), (3, 1)] == Fraction(19341, 250000)


@pytest.mark.parametrize(("name", "drive"), cases(EXACT, later=(slow, live_slow)))
def test_a_tied_utility_gives_the_pools_law(name, drive):
    pool_size = 4 if drive is instant and name != "general" else 3  # 3 exhausts the pool.
    assert law_p_value(AGENTS[name], TIED, pool_size, 3, drive) > LEVEL


@pytest.mark.parametrize(
    ("name", "drive"),
    cases((name for name in AGENTS if AGENTS[name](SKIPPING.rule, 4, 3).exact), (slow, live_slow)),
)
@pytest.mark.slow
def test_a_rule_that_skips_copies_gives_the_pools_law_with_ties_and_unequal_rows(name, drive):
    pool_size = 4 if drive is instant and name != "general" else 3
    assert law_p_value(AGENTS[name], SKIPPING, pool_size, 3, drive) > LEVEL


@pytest.mark.parametrize(
    ("name", "drive"),
    [
        *cases(["swap-lag", "swap-batch", "lookahead-2-lag", "pool-lag"]),
        *((name, slow) for name in ("swap", "secretary", "nowait", "wait")),
    ],
)
@pytest.mark.slow
def test_a_rule_that_reads_its_reference_and_pending_picks_gives_the_pools_law(name, drive):
    assert law_p_value(AGENTS[name], INFORMED, 4, 3, drive) > LEVEL


@pytest.mark.parametrize("name", ["pool", "pool-batch", "swap", "secretary", "lookahead", "wait"])
@pytest.mark.slow
def test_the_same_check_rejects_an_agent_that_buys_copies(name):
    def forgetful(rule, *sizes, **options):
        return AGENTS[name](TIED.rule, *sizes, **options)

    assert law_p_value(forgetful, SKIPPING, 4, 3, instant) < LEVEL


@pytest.mark.parametrize(("name", "drive"), cases(ANY_RULE))
@pytest.mark.parametrize("problem", [POOL_DEPENDENT, RANDOMISED], ids=["dependent", "randomised"])
@pytest.mark.slow
def test_a_black_box_gives_the_pools_law(name, problem, drive):
    assert law_p_value(AGENTS[name], problem, 3, 2, drive) > LEVEL


@pytest.mark.parametrize("name", ["swap", "general"])
def test_a_black_box_keeps_its_order_when_earlier_picks_can_trade_places(name):
    assert law_p_value(AGENTS[name], RANDOMISED, 3, 3, instant) > LEVEL


@pytest.mark.parametrize("name", ANY_RULE)
def test_a_stop_that_depends_on_the_pool_has_the_pools_law(name):
    assert law_p_value(AGENTS[name], problems.POOL_STOPPING, 3, 2, instant) > LEVEL


@pytest.mark.parametrize(
    "name", [name for name in EXACT if "batch" not in name and "lag" not in name]
)
def test_a_utility_can_stop_any_agent(name):
    agent = AGENTS[name](problems.STOPPING.rule, 4, 3)
    runs = [simulate(agent, problems.STOPPING.stream, seed=seed) for seed in range(15)]
    assert {tuple(run.output) for run in runs} <= problems.STOPPING.law(4, 3).keys()
    assert all(run.finished and bool(run.notes) == (len(run.output) < 3) for run in runs)
    assert any(run.notes for run in runs)


@pytest.mark.parametrize("name", ["quantile", "first"])
def test_the_same_check_rejects_the_baselines(name):
    assert law_p_value(AGENTS[name], TIED, 4, 3, instant) < LEVEL


@pytest.mark.parametrize(
    ("name", "problem", "kind"),
    [
        ("pool", TIED, broken.PoolOfOneMore),
        ("pool-batch", TIED, broken.PoolThatReadsNoLabel),
        ("pool-lag", TIED, broken.PoolWithoutLag),
        ("swap-lag", INFORMED, broken.SwapWithoutLag),
        ("swap-lag", INFORMED, broken.SwapThatStudiesItsPool),
        ("lookahead-lag", TIED, broken.LookaheadWithoutLag),
        ("swap", POOL_DEPENDENT, broken.SwapThatFavoursLowValues),
        ("swap", RANDOMISED, broken.SwapThatFavoursLowValues),
        ("secretary-1", TIED, broken.SecretaryThatKeepsAnyRecord),
        ("secretary-last", TIED, broken.SecretaryThatSettlesForTheLast),
        ("secretary-precog", TIED, broken.SecretaryThatForeseesOutsideTheRegion),
        ("lookahead", TIED, broken.LookaheadOutsideTheRegion),
        ("lookahead-0", TIED, broken.LookaheadWithoutRivals),
        ("lookahead-2", TIED, broken.LookaheadThatMistakesWhatIsInHand),
        ("general", POOL_DEPENDENT, broken.GeneralThatAcceptsAnySlot),
        ("wait", TIED, broken.WaitForTheFirstSlot),
        ("nowait", TIED, broken.NoWaitWithOneResponse),
    ],
)
def test_the_same_check_rejects_a_broken_algorithm(name, problem, kind):
    make = partial(kind, **AGENTS[name].keywords)
    sizes = (4, 3) if problem.fit else (3, 2)
    assert law_p_value(make, problem, *sizes, instant) < LEVEL


@pytest.mark.parametrize(
    ("name", "module", "part"),
    [
        ("swap", swap, broken.RegionThatIsNeverCut),
        ("swap", contest, broken.SeatingThatRefusesTheLeadersSeat),
        ("swap-batch", swap, broken.BatchThatMustBeatTheBest),
        ("swap-batch", swap, broken.BatchInOrderOfArrival),
        ("secretary", secretary, broken.RegionThatIsNeverCut),
    ],
)
@pytest.mark.slow
def test_the_same_check_rejects_an_algorithm_with_a_broken_part(name, module, part, monkeypatch):
    monkeypatch.setattr(module, part.__base__.__name__, part)
    assert law_p_value(AGENTS[name], TIED, 4, 3, instant) < LEVEL


def test_the_same_check_rejects_swap_without_tags(monkeypatch):
    monkeypatch.setattr(chunks, "Elements", lambda xs, tags, *rest: Elements(xs, 0 * tags, *rest))
    outputs = [
        simulate(Swap(TIED.rule, 4, 3), TIED.stream, seed=s, max_elements=500) for s in range(300)
    ]
    assert p_value(TIED.law(4, 3), (run.output for run in outputs)) < LEVEL


@pytest.mark.parametrize("name", STREAMING)
@pytest.mark.parametrize("problem", [TIED, SKIPPING], ids=["tied", "skipping"])
def test_both_drivers_make_the_same_picks(name, problem):
    agent = AGENTS[name](problem.rule, 5, 3)
    for seed in range(12):
        run = simulate(agent, TIED.stream, seed=seed)
        live = feed(Live(agent, seed, on_drift=None), elements(TIED.stream, seed))
        assert live.output == run.output
        assert [s.position for s in live.selections] == [e.element for e in run.trace.of("select")]
        assert live.progress.observed == run.observed


@every_agent
@pytest.mark.parametrize("problem", [TIED, SKIPPING], ids=["tied", "skipping"])
def test_the_scan_block_changes_nothing(name, problem):
    agent = AGENTS[name](problem.rule, 5, 3)
    check_causality(agent, TIED.stream, oracle=SLOW)
    assert simulate(agent, TIED.stream, scan_block=7).trace == simulate(agent, TIED.stream).trace


HOLDS = [
    # With a pool of 4: a hold that spans under half of it, most of it, and far more.
    *(("swap", TIED, hold) for hold in (1.2, 3.5, 30)),
    *(("swap-lag", INFORMED, hold) for hold in (1.2, 3.5)),
    ("swap-batch", TIED, 2.5),
    ("swap-batch-lag", TIED, 1.2),
    ("swap-lag", SKIPPING, 2.5),
    ("swap", RANDOMISED, 2.5),
]


@pytest.mark.parametrize("name", ["swap", "lookahead-0"])
@pytest.mark.parametrize("uses_tags", [False, True])
@pytest.mark.slow
def test_the_same_check_rejects_a_wait_that_uses_tags_as_coins(name, uses_tags, monkeypatch):
    """The fault lifts the chance of the best value from 0.59 to 0.645: six standard errors."""
    if uses_tags:
        monkeypatch.setattr(contest, "Seating", broken.SeatingThatUsesTagsAsCoins)
    p = law_p_value(AGENTS[name], problems.RARE_BEST, 4, 1, instant, runs=3000)
    assert (p < LEVEL) == uses_tags


@pytest.mark.parametrize(("name", "problem", "hold"), HOLDS)
@pytest.mark.parametrize("drive", [held, live_held])
@pytest.mark.slow
def test_swap_with_a_hold_gives_the_pools_law(name, problem, hold, drive):
    sizes = (4, 3) if problem.fit else (3, 2)
    assert law_p_value(AGENTS[name], problem, *sizes, partial(drive, hold=hold)) > LEVEL


@pytest.mark.slow
@pytest.mark.parametrize("keeps_ages", [False, True])
def test_a_law_test_rejects_rivals_that_keep_their_ages_under_a_hold(keeps_ages, monkeypatch):
    """The pool's first member is gone at once. A rival that is still held has lost a contest.

    A wait tells nothing of the picks, so the runs in which some candidate lost have the pool's law
    too. The fault shows twice as clearly in those.
    """
    if keeps_ages:
        monkeypatch.setattr(swap, "Renewal", broken.RenewalThatKeepsOldMembers)
    arrivals = Timestamps(np.append(0, np.arange(100, 3000)))
    ratios = []
    for seed in range(10_000):
        run = simulate(Swap(highest, 2, 2), uniform, seed=seed, arrivals=arrivals, hold=2.5)
        if run.finished and run.trace.of("select")[0].element > 2:
            (best, _), (other, _) = run.output
            ratios.append(other / best)
    assert is_near(ratios, 0.5) != keeps_ages


@pytest.mark.parametrize("name", ["swap", "swap-lag", "swap-batch", "quantile-lag"])
@pytest.mark.parametrize("hold", [1.5, 4.5, 50])
def test_both_drivers_make_the_same_picks_with_a_hold(name, hold):
    agent = AGENTS[name](TIED.rule, 5, 3)
    for seed in range(12):
        run = simulate(agent, TIED.stream, seed=seed, hold=hold)
        live = Live(agent, seed, hold=hold, on_drift=None)
        feed_timed(live, zip(count(1), elements(TIED.stream, seed)), delay=lambda: 0)
        assert live.output == run.output
        assert [s.position for s in live.selections] == [e.element for e in run.trace.of("select")]


@every_agent
def test_a_run_keeps_its_budget_and_repeats(name):
    agent = pickle.loads(pickle.dumps(EXAMPLES[name]))
    run, again, other = (simulate(agent, TIED.stream, seed=seed, oracle=SLOW) for seed in (1, 1, 2))
    assert run.finished
    assert len(run.output) == 3 <= run.selected
    assert run == again
    assert run.trace != other.trace


@every_agent
def test_labels_that_are_never_bought_change_nothing(name):
    xs, agent = np.arange(40) % 3, AGENTS[name](TIED.rule, 4, 2)
    ys = np.resize([0, 1, 1, 0, 1], 4000)
    run = simulate(agent, Table(np.resize(xs, 4000), ys, in_order=True))
    bought = [event.element for event in run.trace.of("select")]
    others = 1 - ys
    others[bought] = ys[bought]
    assert simulate(agent, Table(np.resize(xs, 4000), others, in_order=True)) == run


@every_agent
@pytest.mark.parametrize(("pool_size", "budget"), [(3, 4), (3, 0), (0, 0), (3, 1.5)])
def test_sizes_that_do_not_fit_are_refused_by_name(name, pool_size, budget):
    with pytest.raises(InputError) as refusal:
        AGENTS[name](highest, pool_size, budget)
    assert str(pool_size) in str(refusal.value)
    assert str(budget) in str(refusal.value)


@pytest.mark.parametrize("name", STREAMING)
def test_an_agent_knows_whether_it_uses_a_hold(name):
    agent = AGENTS[name](TIED.rule, 20, 2)

    def positions(hold):
        runs = [simulate(agent, TIED.stream, seed=seed, hold=hold) for seed in range(5)]
        return [event.element for run in runs for event in run.trace.of("select")]

    assert agent.uses_hold == (positions(hold=50) != positions(hold=0))


@every_agent
def test_a_pool_of_one_works(name):
    coin = Sampler(lambda rng, n: (rng.integers(2, size=n), np.zeros(n)))
    assert len(simulate(AGENTS[name](highest, 1, 1), coin).output) == 1


@every_agent
def test_a_finite_stream_ends_every_run(name):
    for length in (1, 2, 5):
        run = simulate(EXAMPLES[name], Table(np.arange(length), np.zeros(length), in_order=True))
        assert run.reason == ("end of stream" if len(run.output) < 3 else None)


@pytest.mark.parametrize("name", [n for n in AGENTS if n not in (*ANY_RULE, "first")])
def test_agents_for_utilities_refuse_a_black_box(name):
    with pytest.raises(InputError, match="needs a utility rule"):
        AGENTS[name](RANDOMISED.rule, 4, 2)


def test_a_hopeless_run_is_refused_with_its_cost_and_a_better_agent():
    with pytest.raises(InputError, match=r"about 2e\+16 elements. Use swap"):
        simulate(General(highest, 100, 10), TIED.stream)
    assert simulate(General(highest, 100, 10), TIED.stream, max_elements=500).reason == "cap"
