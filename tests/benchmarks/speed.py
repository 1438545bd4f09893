"""The product against its baselines, side by side.

python -m tests.benchmarks.speed [streams] [workers] [startup] [growth]
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import simpy
from threadpoolctl import threadpool_limits

from poolstream.agents import Secretary, Swap, UtilityRule
from poolstream.sim import Table, simulate
from poolstream.sim.demo import uniform
from tests.benchmarks.timing import cpu, ratio, report, wall

REFERENCE = {"rate": "5/s", "label_time": "40s", "annotators": 3, "agents": "swap"}


def fit(history):
    centre = (history[-1][0] + 0.37) % 1 if history else 0.5
    return lambda xs: -abs(xs - centre)


cheap = UtilityRule(fit)


def element_by_element(elements, seed=0):
    """SimPy source -> Store -> agent. It only scores and compares: no oracle, pool or trace."""
    env, rng, score = simpy.Environment(), np.random.default_rng(seed), fit([])
    store = simpy.Store(env)

    def source():
        for _ in range(elements):
            yield env.timeout(1)
            yield store.put(rng.random())

    def agent():
        best = -1.0
        while True:
            best = max(best, score((yield store.get())))

    env.process(source())
    env.process(agent())
    env.run()
    return elements


def runs_of(agent, count):
    return lambda: sum(simulate(agent, uniform, seed=seed).observed for seed in range(count))


def streams():
    cases = [
        ("swap, m=10,000, q=20", Swap(cheap, 10_000, 20), 40, 100),
        ("secretary, m=1,000, q=20", Secretary(cheap, 1000, 20), 20, 20),
        ("secretary-last, m=1,000, q=20", Secretary(cheap, 1000, 20, "last"), 1, 20),
    ]
    for name, agent, count, goal in cases:
        gain, theirs, ours = ratio(partial(element_by_element, 100_000), runs_of(agent, count))
        detail = f"{1e-6 / ours:.1f}M against {1e-3 / theirs:.0f}k elements/s"
        report(f"{name}: times the per-element model", gain, at_least=goal, detail=detail)


def workers():
    from poolstream.scenarios import Study

    study = Study(**REFERENCE, runs=120)
    one, two = (partial(lambda jobs: len(study.run(jobs=jobs)), jobs) for jobs in (1, 2))
    gain, *_ = ratio(one, two, wall, repeats=1)
    report("120 reference runs: 2 workers over 1", gain, at_least=1.7)

    def spin(count):
        loop = [sys.executable, "-c", "sum(i * i for i in range(30_000_000))"]
        return sum(child.wait() == 0 for child in [subprocess.Popen(loop) for _ in range(count)])

    report(
        "  this machine's own limit, on a bare loop",
        ratio(partial(spin, 1), partial(spin, 2), wall, 3)[0],
    )


def startup():
    def launch(*command):
        return lambda: subprocess.run(command, check=True, capture_output=True) and 1

    numpy = launch(sys.executable, "-c", "import numpy")
    commands = {
        "poolstream --help": launch(str(Path(sys.executable).with_name("poolstream")), "--help"),
        "import poolstream.agents": launch(sys.executable, "-c", "import poolstream.agents"),
    }
    for name, command in commands.items():
        report(f"{name}: time over import numpy", ratio(command, numpy, wall, 11)[0], at_most=2)


def growth():
    def capped(elements):
        return lambda: simulate(_endless(), uniform, max_elements=elements).observed

    report(
        "time an element, 10^8 over 10^7 elements",
        ratio(capped(10**8), capped(10**7), repeats=3)[0],
        at_most=1.2,
    )
    small = Swap(cheap, 100, 10)
    longer, shorter = (partial(lambda n: runs_of(small, n)() and n, n) for n in (2000, 200))
    report("time a run, 2,000 over 200 runs", ratio(longer, shorter, repeats=3)[0], at_most=1.2)
    for power in (7, 8):
        script = [sys.executable, "-m", "tests.benchmarks.speed", "--peak", str(10**power)]
        megabytes = float(subprocess.check_output(script))
        report(f"peak memory in MB, 10^{power} elements", megabytes, at_most=200)
    for rows in (10**5, 10**6):
        table = Table(np.random.default_rng(0).random(rows), np.zeros(rows))
        scored = _scored(Swap(cheap, 500, 30), table, 10)
        report(f"rows scored an element observed, table of {rows:,}", scored)
    scored = [_scored(Swap(cheap, 10_000, q), uniform, 2000 // q) for q in (20, 200)]
    detail = f"{scored[1]:.2f} against {scored[0]:.2f}"
    report(
        "swap's scores an element, q=200 over q=20",
        scored[1] / scored[0],
        at_most=1.2,
        detail=detail,
    )
    times = [cpu(runs_of(Swap(cheap, 10_000, q), 2000 // q)) for q in (20, 200)]
    report("swap's time an element, q=200 over q=20", times[1] / times[0], at_most=1.2)


def _endless():
    """A stream agent with a pool so large that a real run of it observes 10^8 elements."""
    return Secretary(cheap, 20_000, 2, "last")


def _scored(agent, stream, runs):
    sizes = []

    def counting(history):
        score = fit(history)
        return lambda xs: sizes.append(len(xs)) or score(xs)

    agent = Swap(UtilityRule(counting), agent.pool_size, agent.budget)
    observed = sum(simulate(agent, stream, seed=seed).observed for seed in range(runs))
    return sum(sizes) / observed


def _peak(elements):
    assert simulate(_endless(), uniform, max_elements=elements).observed == elements
    status = Path("/proc/self/status").read_text().splitlines()
    print(next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (streams, workers, startup, growth)}
    if sys.argv[1:2] == ["--peak"]:
        _peak(int(sys.argv[2]))
    else:
        import sklearn.linear_model  # noqa: F401  Loaded first, so that its threads are limited too.

        with threadpool_limits(1):
            for name in sys.argv[1:] or parts:
                parts[name]()
