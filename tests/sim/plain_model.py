"""A plain SimPy model with one event for every element and every hour.

It shares only the agents' generators, and the names of the random generators.
"""

from collections import defaultdict
from functools import cache

import numpy as np
import simpy

from poolstream.agents import Await, Held, Keep, Observe, Peek, Recall, Select
from poolstream.agents.elements import join
from poolstream.agents.protocol import Outlook, Remaining, Sample, Unanswered
from poolstream.agents.seeds import generator
from poolstream.sim import Staff
from poolstream.sim.source.chunks import chunks
from poolstream.sim.source.samples import sample_of


class PlainWorld:
    """`hold(x)` gives an element's stay. Shifts are in whole hours, such as "09:00-17:00"."""

    def __init__(self, feed, oracles, seed, *, hold=None, exclusive=False, horizon=None):
        self.feed, self.horizon = feed, horizon
        self.env, self.rng = simpy.Environment(), cache(lambda name: generator(seed, name))
        self.drawn, self.stream, self.arrived = chunks([feed], seed), [], 0
        self.hold, self.exclusive, self.taken = hold, exclusive, set()
        self.agents, self.labels = [], defaultdict(list)
        self.desks = [(name, oracle, self.people(oracle)) for name, oracle in oracles.items()]
        self.env.process(self.source())

    def element(self, position):
        while position >= len(self.stream):
            chunk = next(self.drawn)
            self.stream += [
                (chunk.elements[i : i + 1], y, chunk.times[i]) for i, y in enumerate(chunk.ys)
            ]
        return self.stream[position]

    def settle(self):
        while self.env.peek() == self.env.now:
            yield self.env.timeout(0)

    def source(self):
        while self.arrived != self.horizon:
            element, _, time = self.element(self.arrived)
            yield self.env.timeout(max(time - self.env.now, 0))
            yield from self.settle()  # Responses of the same instant come first.
            self.arrived += 1
            for agent in self.agents:
                if agent.watcher is not None:
                    agent.observed.append(self.arrived - 1)
                    watcher, agent.watcher = agent.watcher, None
                    watcher.succeed(None if self.arrived - 1 in self.taken else element)
                    yield from self.settle()

    def held(self):
        stays = ((p, *self.element(p)) for p in range(self.arrived) if p not in self.taken)
        return [p for p, e, _, time in stays if time + self.hold(e.x(0)) >= self.env.now]

    def people(self, oracle):
        idle = simpy.FilterStore(self.env)
        idle.items += oracle.staff or [Staff()] * oracle.annotators

        def every_hour():  # A put makes the store look at its queue again.
            while True:
                yield self.env.timeout(3600)
                idle.put(None)

        self.env.process(every_hour())
        return idle

    def is_on_duty(self, person):
        if person is None or person.shift is None:
            return person is not None
        start, end = (int(clock[:2]) for clock in person.shift.split("-"))
        return (self.env.now // 3600 - start) % 24 < (end - start) % 24

    def label(self, position):
        (element, truth, _), env = self.element(position), self.env
        for name, oracle, idle in self.desks:
            if oracle.decline and self.rng(f"{name} declines").random() < oracle.decline:
                return None
            with idle.get(self.is_on_duty) as turn:
                yield turn | env.timeout(oracle.max_wait or 1e30)
                if not turn.triggered:
                    return None
            delay = turn.value.label_time or oracle.label_time
            if oracle.spread:
                sigma = np.sqrt(np.log(1 + oracle.spread**2))
                delay *= np.exp(sigma * self.rng(f"{name} times").standard_normal() - sigma**2 / 2)
            self.labels[name].append((env.now, env.now + delay))
            y, respond = truth.item(), turn.value.respond or oracle.respond
            y = respond(element.x(0), y, self.rng(f"{name} responses")) if respond else y
            yield env.timeout(delay)
            idle.put(turn.value)
            if oracle.loss and self.rng(f"{name} losses").random() < oracle.loss:
                return None
            if oracle.refer and not oracle.refer(element.x(0), y):
                break
        return y


class Positions(list):
    def __init__(self, positions, stop):
        super().__init__(positions)
        self.stop = stop


class PlainAgent:
    """With `wanted`, it stops at so many responses."""

    def __init__(self, world, agent, purpose="agent", *, think=0, wanted=None):
        self.world, self.env, self.think, self.wanted = world, world.env, think, wanted
        self.watcher, self.observed, self.selections, self.answers, self.kept = None, [], [], [], []
        world.agents.append(self)
        self.process = self.env.process(self.follow(agent.start(world.rng(purpose))))

    def follow(self, steps):
        reply = None
        while True:
            try:
                request = steps.send(reply)
            except StopIteration:
                break
            reply = yield from self.serve(request)
            while self.wanted:
                out = [answer for answer in self.kept if not answer.triggered]
                accepted = sum(a.triggered and a.value is not None for a in self.kept)
                if accepted == self.wanted:
                    return self.env.now, self.world.arrived
                if accepted + len(out) < self.wanted:
                    break
                yield self.env.any_of(out)
        yield self.env.all_of(self.kept)
        return self.env.now, self.world.arrived

    def serve(self, request):
        world = self.world
        match request:
            case Observe():
                return (yield from self.observe(request))
            case Peek():
                return self.peek(request)
            case Select():
                position = world.arrived - 1 if request.element is None else request.element
                world.taken |= {position} if world.exclusive else set()
                self.selections.append((self.env.now, position))
                self.answers.append(self.env.process(world.label(position)))
                self.kept += [] if request.tentative else [self.answers[-1]]
                return len(self.answers)
            case Keep(ticket):
                self.kept.append(self.answers[ticket - 1])
            case Await(tickets):
                yield self.env.all_of([self.answers[ticket - 1] for ticket in tickets])
                yield self.env.timeout(self.think)
                return [self.answers[ticket - 1].value for ticket in tickets]
            case Unanswered(tickets):
                return [ticket for ticket in tickets if not self.answers[ticket - 1].triggered]
            case Remaining(picks) if world.horizon:
                left = world.horizon - world.arrived
                return Outlook(left, left - picks, picks)
            case Sample(n, seed):
                return sample_of([world.feed], n, np.random.default_rng(seed))
            case Held() if world.hold:
                return Positions(world.held(), world.arrived)
            case Recall(n, where, start):
                found = [world.element(p)[0] for p in world.held() if p >= start]
                return join([e for e in found if where is None or where(e)[0]][-n:] if n else [])
        return None

    def observe(self, request):
        kept, seen = [], 0
        while len(kept) < request.n and seen != request.within:
            self.watcher = self.env.event()
            element = yield self.watcher
            seen += 1
            if element is not None and (request.where is None or request.where(element)[0]):
                kept.append(element)
                if request.until is not None and request.until(element)[0]:
                    break
        return join(kept)

    def peek(self, request):
        kept, position = [], self.world.arrived
        while len(kept) < request.n and position - self.world.arrived != request.within:
            element = self.world.element(position)[0]
            position += 1
            if request.where is None or request.where(element)[0]:
                kept.append(element)
        return join(kept)


def require_same(run, plain):
    """That a run has the trace of a plain agent, once that has ended."""
    ended, arrived = plain.env.run(plain.process)
    trace, name = run.trace, run.agent
    watched = [e.element + i for e in trace.of("watch", name) for i in range(e.count)]
    assert watched == plain.observed
    assert np.allclose([(e.time, e.element) for e in trace.of("select", name)], plain.selections)
    for oracle, labels in plain.world.labels.items():
        ours = [(e.time, e.end) for e in trace.of("label", oracle) if e.time < ended]
        theirs = [span for span in labels if span[0] < ended]
        assert np.shape(ours) == np.shape(theirs)
        assert np.allclose(ours, theirs)
    assert np.isclose(run.duration, ended)
    assert run.missed == arrived - run.observed
    assert sorted(y for _, y in run.output) == sorted(
        answer.value for answer in plain.kept if answer.value is not None
    )
