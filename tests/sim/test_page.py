"""The page that plays a run, most of it in a real browser with no network."""

import html
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from poolstream.agents import First, InputError, Lookahead, Paced, Rolling, Secretary, Swap
from poolstream.sim import (
    Feed,
    Foresight,
    Oracle,
    Poisson,
    Staff,
    Table,
    Trace,
    Words,
    World,
    analyse,
    plots,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from poolstream.sim.plots.player.script import agent_script
from tests.benchmarks.page import long_trace

STORED = Path(__file__).parents[1] / "stored"
MARKUP = "</script><i>$$x$$ {0} @y</i>"


def shared_desk(deadline=None):
    world = World(seed=1)
    world.trace.wants_scores = True
    source = world.source(Feed(uniform, Poisson(0.5)), hold=20)
    staff = [Staff("Ada", price=3), Staff("Bo", price=5, hourly_wage=20)]
    desk = world.oracle(Oracle(label_time=40, spread=0.5, price=2, decline=0.15, staff=staff))
    world.agent(Swap(highest, 40, 12, batch=4), source, desk, deadline=deadline, think=3)
    world.agent(Secretary(highest, 20, 5), source, desk, deadline=deadline)
    world.monitor(lambda x, y: y, on=desk)
    world.run()
    return world.trace


def test_a_notebook_shows_the_page_that_is_saved(tmp_path):
    page = plots.page(shared_desk())
    page.save(tmp_path / "run.html")
    inside = page._repr_html_().partition('srcdoc="')[2].partition('"')[0]
    assert html.unescape(inside) == (tmp_path / "run.html").read_bytes().decode()


def test_a_page_needs_a_trace_with_an_agent():
    with pytest.raises(InputError, match="no agent"):
        plots.page(Trace())
    with pytest.raises(InputError, match=r"run\.trace"):
        plots.page(simulate(First(highest, 3, 3), uniform))


def test_the_library_is_not_imported_before_a_page_is_made():
    code = "import sys, poolstream.sim.plots; sys.exit('bokeh' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("POOLSTREAM_BROWSER") or shutil.which("chromium")
    assert path, "install Chromium, or name a browser of that kind in POOLSTREAM_BROWSER"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. The test fails on any script error, and on any request for another file."""
    faults = []
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 1600})
    tab = context.new_page()
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", lambda line: line.type == "error" and faults.append(line.text))
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def visit(content, *, in_frame=False):
        path = tmp_path / "run.html"
        path.write_text(content, encoding="utf-8")
        tab.goto(path.as_uri())
        (tab.frame_locator("iframe") if in_frame else tab).locator("#play:enabled").wait_for()
        return tab

    yield visit
    context.close()
    assert faults == []


def slide(tab, seconds):
    tab.eval_on_selector(
        "#time", "(s, t) => { s.value = t; s.dispatchEvent(new Event('input')) }", seconds
    )


def now(tab):
    return float(tab.input_value("#time"))


def counters(tab, agent):
    """By key, the text and the exact value of each of an agent's running counts and times."""
    cells = tab.locator(".agent").nth(agent).locator("data")
    found = cells.evaluate_all("all => all.map(c => [c.dataset.counter, c.textContent, +c.value])")
    return {key: (text, value) for key, text, value in found}


def drawn(tab, name):
    """The data of one part of the first agent's plot."""
    return tab.evaluate("name => Bokeh.documents[0].get_model_by_name(name).data", name)


def pixel(tab, x, y):
    """Where a place in the timeline is on the screen. It is given in the units of its axes."""
    tab.locator("#timeline").scroll_into_view_if_needed()
    place = """([x, y]) => {
        const view = Bokeh.index.get_one(Bokeh.documents.at(-1).get_model_by_name("timeline"));
        const box = view.canvas_view.el.getBoundingClientRect();
        return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)];
    }"""
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return tab.evaluate(place, [x, y])


@pytest.mark.slow
def test_it_plays_pauses_steps_and_stops_at_the_end(visit):
    trace = shared_desk()
    tab = visit(plots.page(trace).html)
    tab.click("#restart")
    tab.click("#step")
    first = trace.of("select")[0].time
    assert now(tab) == pytest.approx(first)
    tab.click("#play")
    tab.wait_for_function("t => +document.getElementById('time').value > t + 20", arg=first)
    tab.click("#play")
    paused = now(tab)
    tab.wait_for_timeout(200)
    assert now(tab) == paused
    tab.locator("#time").press("ArrowRight")
    assert now(tab) > paused
    tab.select_option("#speed", index=tab.locator("option").count() - 1)
    tab.click("#play")
    tab.locator("#play", has_text="Play").wait_for()
    assert now(tab) == pytest.approx(trace.of("end")[-1].time)
    assert tab.locator(".doing").all_inner_texts() == ["Finished.", "Finished."]


@pytest.mark.slow
def test_counts_at_a_time_are_those_of_the_run_cut_off_at_that_time(visit):
    trace = shared_desk()
    tab = visit(plots.page(trace).html)
    end = trace.of("end")[-1].time
    selections = [event.time for event in trace.of("select")][::3]
    exact = 0
    for moment in [*selections, *(end * share for share in (0.07, 0.21, 0.38, 0.6, 0.9, 1))]:
        slide(tab, moment)
        cut = shared_desk(deadline=moment)
        for number, agent in enumerate(trace.agents):
            found = analyse(cut, agent)
            shown = counters(tab, number)
            expected = {
                "observed": found.observed,
                "missed": found.missed,
                "selected": found.selected,
                "kept": found.selected - found.discarded,
                "learned": len(found.learned_at),
                "unanswered": sum(found.fates.values()),
                "money": found.money,
            }
            assert {"observed", "missed", "selected", "learned", "money"} <= shown.keys()
            for key in expected.keys() & shown.keys():
                text, value = shown[key]
                if text.startswith("≈"):
                    assert key in ("observed", "missed")
                    assert value == pytest.approx(expected[key], abs=10)
                elif key == "money":
                    assert float(text) == pytest.approx(found.money, abs=0.005)
                else:
                    assert text == f"{expected[key]:,g}", (moment, agent, key)
                    exact += key == "observed"
            seconds = {key: value for key, (_, value) in shown.items()}
            assert seconds["watching"] == pytest.approx(found.watching)
            assert seconds.get("thinking", 0) == pytest.approx(found.thinking, abs=1e-6)
            # Which response will come last is not known in a wait that is cut off.
            waiting = seconds.get("queueing", 0) + seconds["labelling"]
            assert waiting == pytest.approx(found.queueing + found.labelling, abs=1e-6)
    assert exact >= len(selections)
    for number, agent in enumerate(trace.agents):
        _, seconds = counters(tab, number)["labelling"]
        assert seconds == pytest.approx(analyse(trace, agent).labelling)


@pytest.mark.slow
def test_it_shows_the_queue_and_who_works_on_what(visit):
    """Selections at 1, 2 and 3; one annotator answers at 11, 21 and 31."""
    tab = visit(
        plots.page(simulate(First(highest, 3, 3), uniform, oracle=Oracle(1, 10)).trace).html
    )
    slide(tab, 12)
    seats = tab.locator(".seats > span").all_inner_texts()
    assert seats == ["queue (1)", "element #2", "annotator 1", "element #1"]
    assert tab.inner_text(".doing").startswith("Waiting for an annotator")


@pytest.mark.slow
def test_it_lists_a_queue_by_priority_and_shows_small_prices_and_lost_labels(visit):
    """The first is served from 1 to 11, and then the highest."""
    stream = Table([0.1, 0.2, 0.4, 0.3], [1, 1, 1, 1], in_order=True)
    oracle = Oracle(1, 10, price=0.001, priority=lambda x: x, loss=1, expiry=100)
    run = simulate(First(highest, 4, 4), stream, oracle=oracle, deadline=60)
    tab = visit(plots.page(run.trace).html)
    slide(tab, 5)
    assert tab.locator(".chip:not(.work)").all_inner_texts() == [f"element {n}" for n in (2, 3, 1)]
    slide(tab, 12)
    assert tab.locator(".latest").last.inner_text() == "Latest: element 0 → never answered"
    assert counters(tab, 0)["money"][0] == "0.004"


def test_without_scores_a_bar_is_not_stretched_back_over_the_wait():
    run = simulate(Paced(highest, 100, 8), uniform, horizon=100)
    bars = agent_script(run.trace, "paced")["bars"]
    assert len(bars["bar"]) > 4
    assert bars["start"] == bars["stop"]


@pytest.mark.slow
def test_it_shows_scores_under_the_bar_and_nothing_of_the_future(visit):
    scores = [0.5, 0.9, 0.6, 0.1, 0.3, 0.4, 0.7, 0.2, 0.8]
    stream = Table(scores, scores, in_order=True)
    tab = visit(plots.page(simulate(Swap(highest, 3, 2, batch=2), stream, scores=True).trace).html)
    tab.select_option("#speed", "1")
    slide(tab, 5.5)
    assert drawn(tab, "passing")["score"] == [0.1, 0.3]
    assert drawn(tab, "bars") == {
        "start": [3],
        "stop": [pytest.approx(5.5)],
        "bar": [0.5],
    }
    assert drawn(tab, "scored")["score"] == drawn(tab, "window")["start"] == []
    slide(tab, 7)
    assert drawn(tab, "scored")["score"] == [0.7]


@pytest.mark.slow
def test_it_shows_the_lookahead_window(visit):
    tab = visit(plots.page(simulate(Lookahead(highest, 20, 4), uniform).trace).html)
    slide(tab, 0.5)
    assert "lookahead window" in tab.locator(".key").first.inner_text()
    assert drawn(tab, "window")["stop"][0] > 5


@pytest.mark.slow
@pytest.mark.parametrize("sight", [Foresight(elements=3), Foresight(seconds=3.0)])
def test_the_window_is_as_long_as_the_channel_reaches(visit, sight):
    scores = [(7 * step % 20) / 20 for step in range(20)]
    stream = Table(scores, scores, in_order=True)
    run = simulate(Rolling(highest, 20, 6), stream, horizon=20, foresight=sight, scores=True)
    tab = visit(plots.page(run.trace).html)
    tab.select_option("#speed", "1")
    slide(tab, 5)
    assert drawn(tab, "window")["stop"] == [pytest.approx(8)]
    assert drawn(tab, "coming")["score"] == scores[5:8]


@pytest.mark.slow
def test_it_shows_the_hold(visit):
    tab = visit(plots.page(simulate(Swap(highest, 20, 4), uniform, hold=4, deadline=30).trace).html)
    tab.select_option("#speed", "1")
    slide(tab, 10)
    held = drawn(tab, "hold")
    assert (held["start"], held["stop"]) == ([pytest.approx(6)], [pytest.approx(10)])


@pytest.mark.slow
def test_the_timeline_zooms_and_a_click_goes_to_that_time(visit):
    tab = visit(
        plots.page(simulate(First(highest, 3, 3), uniform, oracle=Oracle(1, 10)).trace).html
    )
    start = pixel(tab, 10, -1)
    stop = pixel(tab, 20, -2)
    tab.mouse.move(*start)
    tab.mouse.down()  # A pause here would make it a long press.
    tab.mouse.move(*stop, steps=3)
    tab.mouse.up()
    shown = "Bokeh.documents.at(-1).get_model_by_name('timeline').x_range"
    tab.wait_for_function(f"() => {shown}.start > 9 && {shown}.end < 21")
    tab.mouse.click(*pixel(tab, 15, -1))
    tab.wait_for_function("() => Math.abs(document.getElementById('time').value - 15) < 0.1")


@pytest.mark.slow
def test_names_with_markup_stay_text(visit):
    world = World(words=Words(*[f"{MARKUP}/things"] * 4))
    source = world.source(Feed(Table([0.5], [MARKUP], names=[MARKUP])), name=f"source {MARKUP}")
    desk = world.oracle(Oracle(label_time=10, staff=[Staff(MARKUP)]), name=f"desk {MARKUP}")
    world.agent(First(highest, 3, 3), source, desk, name=MARKUP)
    world.monitor(lambda x, y: x, on=desk, name=f"monitor {MARKUP}")
    world.run()
    tab = visit(plots.page(world.trace, title=MARKUP).html)
    slide(tab, 12)
    for selector in ("h1", ".agent h2", ".doing", ".person", ".work", ".desk .latest", ".key"):
        assert MARKUP in tab.locator(selector).first.text_content()
    tab.mouse.move(*pixel(tab, 1, -1 + 0.33), steps=3)
    tab.locator(".bk-tooltip-row-value", has_text=f"answered by {MARKUP}: {MARKUP}").wait_for()
    assert tab.locator("i").count() == 0


@pytest.mark.slow
def test_agents_of_several_traces_stand_side_by_side_in_a_notebooks_frame(visit):
    traces = [simulate(kind(highest, 20, 4), uniform).trace for kind in (Swap, First)]
    tab = visit(plots.page(*traces, traces[0])._repr_html_(), in_frame=True)
    left, right = tab.frame_locator("iframe").locator(".agent").all()
    assert left.bounding_box()["y"] == right.bounding_box()["y"]


@pytest.mark.slow
@pytest.mark.parametrize("path", ["trace-1.jsonl", "ca87eb6/trace.jsonl"])
def test_older_traces_get_a_page(visit, path):
    trace = Trace.load(STORED / path)
    tab = visit(plots.page(trace).html)
    slide(tab, trace.of("end")[-1].time)
    assert counters(tab, 0)["observed"][1] == analyse(trace, trace.agents[0]).observed


@pytest.mark.slow
def test_a_run_that_takes_no_time_gets_a_page(visit):
    tab = visit(plots.page(simulate(Swap(highest, 50, 1), uniform, deadline=1e-9).trace).html)
    tab.click("#play")
    assert tab.inner_text(".agent .latest") == "Nothing selected yet."


@pytest.mark.slow
def test_a_hundred_thousand_events_make_a_small_page_that_opens_soon(visit):
    trace = long_trace()
    assert len(trace) >= 100_000
    content = plots.page(trace).html
    assert len(content.encode()) < 10**7
    began = time.monotonic()
    tab = visit(content)
    assert time.monotonic() - began < 20  # It leaves room for a busy machine.
    slide(tab, trace.of("end")[0].time)
    assert counters(tab, 0)["selected"][0] == "25,000"
