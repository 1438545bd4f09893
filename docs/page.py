"""Draws the picture of a trace's page: python docs/page.py. It needs Playwright and Chromium."""

import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from poolstream.agents import Lookahead, Swap
from poolstream.sim import Feed, Foresight, Oracle, Poisson, World, plots
from poolstream.sim.demo import highest, uniform

world = World(seed=1, allow_leak=True)
world.trace.wants_scores = True
source = world.source(Feed(uniform, Poisson(0.5)))
desk = world.oracle(Oracle(annotators=2, label_time=40, spread=0.5, price=1))
world.agent(Swap(highest, 40, 12, batch=3), source, desk)
world.agent(Lookahead(highest, 40, 12), source, desk, foresight=Foresight(elements=30))
world.run()

path = Path(__file__).with_suffix(".png")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1200, "height": 900})
    tab.set_content(plots.page(world.trace).html)
    tab.wait_for_selector("#play:enabled")
    for _ in range(3):
        tab.click("#step")
    tab.wait_for_timeout(1000)
    tab.screenshot(path=path, full_page=True)
Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
