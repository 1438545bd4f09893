"""The jobs whose journals are in tests/stored/ca87eb6, so that a test can go on with them."""

import json

from poolstream.agents import (
    BlackBoxRule,
    Decider,
    First,
    General,
    NoWait,
    QuantileFilter,
    Secretary,
    Swap,
    UtilityRule,
    Wait,
)


def fit(history):
    centre = (len(history) + sum(y for _, y in history)) % 5
    return lambda xs: -abs(xs - centre)


def choose(pool, picked, rng):
    free = [slot for slot in range(len(pool)) if slot not in dict(picked)]
    return max(free, key=lambda slot: pool[slot] + rng.random())


class Above:
    bar = 2

    def decide(self, x):
        return x > self.bar

    def learn(self, x, y):
        self.bar = y + 1


UTILITY = UtilityRule(fit)
BOX = BlackBoxRule(choose)
EVERY_AGENT = {
    "swap": Swap(UTILITY, 6, 4),
    "swap-batch": Swap(UTILITY, 6, 5, batch=2, patience=40),
    "swap-box": Swap(BOX, 4, 3),
    "secretary": Secretary(UTILITY, 6, 4),
    "secretary-last": Secretary(UTILITY, 4, 3, "last"),
    "general": General(BOX, 4, 3),
    "wait": Wait(UTILITY, 5, 3),
    "nowait": NoWait(UTILITY, 6, 2),
    "quantile": QuantileFilter(UTILITY, 12, 4),
    "first": First(UTILITY, 6, 4),
    "decider": Decider(UTILITY, 6, 4, Above()),
}
PIPED = ["swap", "secretary", "secretary-last", "general", "wait", "nowait", "quantile", "first"]
WITHOUT_PERIODS = ["secretary", "nowait"]


def live_options(name):
    options = {"hold": 2.5, "expire": 30, "known": [(3, 1)], "on_drift": None}
    if name not in WITHOUT_PERIODS:
        options["period"] = 100
    return options


def step(live):
    """Offer the next element. Tickets are answered, corrected, skipped and left to expire."""
    now = live.progress.offered
    live.offer((now * now * 7 + now * 3 + now // 5) % 13 % 6, id=f"e{now}", time=now)
    for ticket in live.selections_after(0):
        age = now - ticket.time
        if ticket.state == "open" and ticket.ticket % 7 == 3:
            live.skip(ticket.ticket)
        elif ticket.state == "open" and ticket.ticket % 7 != 4 and age >= 3:
            live.respond(ticket.ticket, ticket.x % 2)
        elif ticket.state == "answered" and ticket.ticket % 7 == 1 and age >= 9:
            live.correct(ticket.ticket, 2)


def select_options(name):
    options = f"--agent {name} -m 6 -q 4 --hold 2.5s"
    if name not in WITHOUT_PERIODS:
        options += " --period 100s"
    return options


def record(number):
    size = (number * number * 7 + number * 3 + number // 5) % 13
    return {"size": size, "colour": "red" if size % 3 else "blue"}


def lines(start, stop):
    """The input of `select`. Each line carries its label."""
    text = ""
    for number in range(start, stop):
        x = record(number)
        y = "big" if x["size"] > 5 else "small"
        text += json.dumps({"x": x, "y": y, "id": f"e{number}", "time": number}) + "\n"
    return text


def summary(tickets):
    """What must stay the same of some tickets, as JSON gives it."""
    return [[t.position, t.id, t.time, t.x, str(t.state), t.y] for t in tickets]
