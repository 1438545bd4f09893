"""A plain SimPy model with one event for every element. It shares only the agents' generators."""

import numpy as np
import simpy

from poolstream.agents import Await, Observe, Peek, Select
from poolstream.agents.elements import join
from poolstream.agents.seeds import generator
from poolstream.sim.chunks import chunks


class PlainModel:
    def __init__(self, agent, feed, oracle, seed):
        self.env = simpy.Environment()
        self.drawn, self.stream = chunks([feed], seed), []
        self.oracle, self.rng = oracle, generator(seed, "oracle times")
        self.annotators = simpy.Resource(self.env, oracle.annotators)
        self.watcher, self.arrived, self.observed = None, 0, []
        self.selections, self.labels, self.answers = [], [], []
        self.env.process(self.source())
        self.env.run(self.env.process(self.agent(agent.start(generator(seed, "agent")))))

    def element(self, position):
        while position >= len(self.stream):
            chunk = next(self.drawn)
            self.stream += [
                (chunk.elements[i : i + 1], y, chunk.times[i]) for i, y in enumerate(chunk.ys)
            ]
        return self.stream[position]

    def source(self):
        while True:
            element, _, time = self.element(self.arrived)
            yield self.env.timeout(max(time - self.env.now, 0))
            while self.env.peek() == self.env.now:  # Responses of the same instant come first.
                yield self.env.timeout(0)
            self.arrived += 1
            if self.watcher is not None:
                self.observed.append(self.arrived - 1)
                watcher, self.watcher = self.watcher, None
                watcher.succeed(element)

    def agent(self, steps):
        reply, kept = None, []
        while True:
            try:
                request = steps.send(reply)
            except StopIteration:
                break
            reply = None
            if isinstance(request, Observe):
                reply = yield from self.observe(request)
            elif isinstance(request, Peek):
                reply = self.peek(request)
            elif isinstance(request, Select):
                position = self.arrived - 1 if request.element is None else request.element
                self.selections.append((self.env.now, position))
                self.answers.append(self.env.process(self.label(position)))
                reply = len(self.answers)
                kept += [] if request.tentative else [self.answers[-1]]
            elif isinstance(request, Await):
                reply = []
                for ticket in request.tickets:
                    reply.append((yield self.answers[ticket - 1]))
        yield self.env.all_of(kept)

    def observe(self, request):
        kept, seen = [], 0
        while len(kept) < request.n and seen != request.within:
            self.watcher = self.env.event()
            element = yield self.watcher
            seen += 1
            if request.where is None or request.where(element)[0]:
                kept.append(element)
                if request.until is not None and request.until(element)[0]:
                    break
        return join(kept)

    def peek(self, request):
        kept, position = [], self.arrived
        while len(kept) < request.n and position - self.arrived != request.within:
            element = self.element(position)[0]
            position += 1
            if request.where is None or request.where(element)[0]:
                kept.append(element)
        return join(kept)

    def label(self, position):
        with self.annotators.request() as turn:
            yield turn
            sigma = np.sqrt(np.log(1 + self.oracle.spread**2))
            delay = self.oracle.label_time * np.exp(
                sigma * self.rng.standard_normal() - sigma**2 / 2
            )
            self.labels.append((self.env.now, self.env.now + delay))
            yield self.env.timeout(delay)
        return self.element(position)[1].item()
