"""Two agents compete for two annotators, while a monitor follows the positive responses."""

from poolstream.agents import Secretary, Swap
from poolstream.sim import Feed, Oracle, Poisson, World, analyse
from poolstream.sim.demo import highest, uniform

if __name__ == "__main__":
    world = World(seed=0)
    source = world.source(Feed(uniform, Poisson(5)))
    desk = world.oracle(Oracle(annotators=2, label_time=40, spread=0.5))
    world.agent(Swap(highest, pool_size=50, budget=12, batch=3), source, desk)
    world.agent(Secretary(highest, pool_size=50, budget=12), source, desk)
    positives = world.monitor(lambda x, y: y, on=desk).estimator

    for name in world.run():
        timing = analyse(world.trace, name)
        print(f"{name}: {timing.duration:.0f} s, of which {timing.queueing:.0f} s in the queue")
    print(f"positive responses: at least {positives.interval.lower:.0%}")
