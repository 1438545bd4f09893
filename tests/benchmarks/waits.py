"""What people wait for, each beside its baseline and with its goal.

python -m tests.benchmarks.waits [queue] [decide] [comparison] [trial] [plan] [select] [periods]

Every figure is a ratio of processor times. `trial` and `plan` run release 0.2.0 too, which they
take from this clone's history.
"""

import io
import json
import os
import random
import resource
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import ciw
import numpy as np
import simpy
from scipy import stats
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from poolstream.agents import Decider, Live, Paced
from poolstream.agents.rules.models.fitted import few_labels
from poolstream.scenarios import Study
from poolstream.scenarios.models import logistic
from poolstream.sim import Oracle, Poisson, Process, simulate
from poolstream.sim.demo import highest, uniform
from tests.benchmarks.timing import compare

RELEASE = "ca87eb6"
CUSTOMERS = 20_000
SERVICE = 2.4
ELEMENTS = 100_000
LINES = 100_000
HOUR = 3600
WORLD = {"data": "digits", "budget": 30, "rate": "5/s", "label_time": "40s", "annotators": 3}


def everyone(env, port):
    for _ in range(port.agent.budget):
        yield port.observe()
        port.select()


def queue():
    """M/M/3 at 80% load. Both sides end with every customer's wait."""

    def ours():
        agent = Process(highest, CUSTOMERS, CUSTOMERS, everyone)
        oracle = Oracle(annotators=3, label_time=stats.expon(scale=SERVICE))
        return len(simulate(agent, uniform, arrivals=Poisson(1), oracle=oracle).queue_times)

    def theirs():
        ciw.seed(0)
        network = ciw.create_network(
            arrival_distributions=[ciw.dists.Exponential(1)],
            service_distributions=[ciw.dists.Exponential(1 / SERVICE)],
            number_of_servers=[3],
        )
        simulation = ciw.Simulation(network)
        simulation.simulate_until_max_time(CUSTOMERS)
        return len(simulation.get_all_records())

    compare("a three-server queue, over Ciw", ours, theirs, at_most=1)


class TopTenth:
    def decide(self, x):
        return x > 0.9

    def learn(self, x, y):
        pass


def decide():
    """The first baseline is the least that SimPy can do: one process, and a timeout an element."""

    def ours():
        agent = Decider(highest, ELEMENTS // 10, ELEMENTS // 10, TopTenth)
        return simulate(agent, uniform, arrivals=Poisson(1)).observed

    def plain(*, has_source):
        env = simpy.Environment()
        rng = random.Random(0)
        policy = TopTenth()
        store = simpy.Store(env)
        log = []

        def source():
            while True:
                yield env.timeout(rng.expovariate(1))
                store.put(rng.random())

        def agent():
            for position in range(ELEMENTS):
                if has_source:
                    x = yield store.get()
                else:
                    yield env.timeout(rng.expovariate(1))
                    x = rng.random()
                if policy.decide(x):
                    policy.learn(x, x > 0.5)
                    log.append((env.now, position, x))

        if has_source:
            env.process(source())
        env.run(env.process(agent()))
        return ELEMENTS

    name = "a decide agent, over plain SimPy"
    compare(f"{name} with one process", ours, partial(plain, has_source=False), at_most=3)
    compare(f"{name} with a source and a Store", ours, partial(plain, has_source=True))


def comparison():
    """A script would refit after each label for an agent that learns, and at each curve's point."""
    study = Study(**WORLD, pool_size=500, rule="cover", lag=4, hold="2min", runs=10)
    (cell,) = study.cells
    sizes = []
    for index in range(10):
        for record in cell.replicate(index, curves=True):
            sizes += [point.labels for point in record.curve]
            if record.agent != "first":
                sizes += range(2, WORLD["budget"])
    xs, ys = load_digits(return_X_y=True)
    xs = (xs - xs.mean(axis=0)) / np.maximum(xs.std(axis=0), 1)

    def fits():
        rng = np.random.default_rng(0)
        model = logistic()
        with few_labels():
            for size in sizes:
                rows = rng.integers(len(xs), size=size)
                if len(set(ys[rows])) > 1:
                    model.fit(xs[rows], ys[rows])
        return 1

    name = "the reference comparison, over its bare logistic fits"
    compare(name, partial(_studied, study, runs=10), fits, repeats=3, at_most=1)


def _studied(study, runs):
    for index in range(runs):
        study.cells[0].replicate(index, curves=True)
    return 1


def trial():
    _against_release("20 runs of trial", 'Study("trial", runs=20).results(jobs=1)')


def plan():
    settings = WORLD | {"deadline": "20min", "label_cost": 0.5, "jobs": 1}
    _against_release("a plan on digits, at its default effort", f"plan(**{settings})")


def _against_release(name, call):
    """Each side runs in a process of its own, and is timed once its libraries are loaded."""
    script = (
        "import time, pandas, scipy.stats, sklearn.linear_model, poolstream.sim\n"
        "from poolstream.scenarios import Study, plan\n"
        f"began = time.process_time()\n{call}\n"
        "print(poolstream.sim.__file__)\nprint(time.process_time() - began)"
    )

    def seconds(folder):
        """With a folder, the package is imported from there."""
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        env = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
        printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
        *_, file, seconds = printed.splitlines()
        assert file.startswith(folder)
        return float(seconds)

    archive = subprocess.check_output(["git", "archive", RELEASE, "agents", "sim", "scenarios"])
    with tempfile.TemporaryDirectory() as release, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(Path(release) / "poolstream", filter="data")
        compare(f"{name}, over release 0.2.0", "", release, clock=seconds, repeats=1, at_most=0.25)


def select():
    """The whole command, with its start. The pool is so large that it reads every line."""
    rng = np.random.default_rng(0)
    lines = []
    for number, values in enumerate(rng.normal(size=(LINES, 8)).round(4).tolist()):
        x = dict(zip("abcdefgh", values, strict=True))
        lines.append(json.dumps({"id": f"row-{number}", "x": x, "y": int(x["a"] > x["b"])}))

    def command():
        with tempfile.TemporaryDirectory() as folder:
            stream = Path(folder) / "stream.jsonl"
            stream.write_text("\n".join(lines) + "\n")
            options = [
                "-m",
                "5000",
                "-q",
                "50",
                "--agent",
                "swap",
                "--journal",
                f"{folder}/journal",
            ]
            before = _seconds_of_children()
            with stream.open() as file:
                call = [sys.executable, "-m", "poolstream.scenarios.cli", "select", *options]
                ended = subprocess.run(call, stdin=file, capture_output=True, text=True)
            assert f"{LINES:,} elements" in ended.stderr, ended.stderr
            return _seconds_of_children() - before

    def parse():
        before = os.times().user
        for line in lines:
            json.loads(line)
        return os.times().user - before

    name = "select with a journal and ids, over json.loads"
    compare(name, command, parse, clock=lambda timed: timed(), repeats=3, at_most=12)


def _seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def periods():
    """Paced, with 100 elements and 5 labels an hour. The default model learns the digits."""
    job = {"data": "digits", "agents": "paced", "pool_size": 100, "budget": 5, "rate": "100/h"}
    studies = [Study(**job, period="1h", periods=count) for count in (100, 10)]
    long, short = (partial(_studied, study, runs=1) for study in studies)
    short()
    compare("100 periods over 10, simulated", long, short, repeats=1, at_most=11)
    trial = studies[0].cells[0].trial(0)
    values, ys, rows = trial.stream.take(np.random.default_rng(0), 0, 100 * 100)
    live = partial(_live_periods, trial.rule, values[rows], ys)
    compare("The same, live", partial(live, 100), partial(live, 10), repeats=1, at_most=11)

    def simulated(count):
        simulate(Paced(highest, 100, 5), uniform, period=100, periods=count)
        return 1

    xs = np.random.default_rng(0).random(100 * 1000)
    live = partial(_live_periods, highest, xs, xs > 0.5)
    for driver, run in {"simulated": simulated, "live": live}.items():
        name = f"1,000 periods over 100 with no model, {driver}"
        compare(name, partial(run, 1000), partial(run, 100), repeats=1, at_most=11)


def _live_periods(rule, xs, ys, count):
    with (
        tempfile.TemporaryDirectory() as folder,
        Live(Paced(rule, 100, 5), journal=f"{folder}/journal", period=HOUR, on_warning=None) as run,
    ):
        for position in range(100 * count):
            if ticket := run.offer(xs[position], time=position * HOUR / 100):
                run.respond(ticket, ys[position])
    return 1


if __name__ == "__main__":
    parts = {f.__name__: f for f in (queue, decide, comparison, trial, plan, select, periods)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
