"""The size of the page of a long trace, and the time to make and to open it.

python -m tests.benchmarks.page
"""

import shutil
import tempfile
import time
from pathlib import Path

from poolstream.agents.protocol import Select
from poolstream.sim import Oracle, Poisson, Process, Sampler, plots, simulate
from poolstream.sim.demo import highest

SELECTIONS = 25_000


def choosy(env, port):
    """It never waits for a response, so nearly every event is about a selection, and costs most."""
    for _ in range(SELECTIONS):
        bar = port.rng.random() / 2
        seen = yield port.observe(where=lambda block, bar=bar: block.xs > bar)
        port.send(Select(score=float(seen.xs[0]), bar=bar))


def long_trace():
    """Over 100,000 events, whose numbers are all random and so do not compress."""
    stream = Sampler(lambda rng, n: (rng.random(n), rng.random(n)))
    oracle = Oracle(annotators=3, label_time=3, spread=0.5, price=1)
    agent = Process(highest, SELECTIONS, SELECTIONS, choosy)
    return simulate(agent, stream, arrivals=Poisson(1), oracle=oracle).trace


def main():
    from playwright.sync_api import sync_playwright

    trace = long_trace()
    began = time.process_time()
    page = plots.page(trace)
    print(f"{len(trace):,} events: {len(page.html.encode()) / 1e6:.1f} MB")
    print(f"made in {time.process_time() - began:.1f} s of processor time")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page.save(path := Path(folder) / "run.html")
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        tab.goto(path.as_uri())
        tab.wait_for_selector("#play:enabled")
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        print(f"opened in {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
