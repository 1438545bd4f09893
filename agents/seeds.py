"""One seed, and an independent generator for each thing that needs randomness."""

import zlib

import numpy as np

from poolstream.agents.elements import Array

_TAGS_AHEAD = 4096


def generator(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose. It does not depend on which others exist."""
    sequence = np.random.SeedSequence((zlib.crc32(purpose.encode()), seed))
    return np.random.Generator(np.random.PCG64(sequence))


def replication_seed(seed: int, index: int) -> int:
    """The seed of one replication of a study; 48 bits, which a spreadsheet keeps whole."""
    return int(generator(seed, f"replication {index}").integers(2**48))


def episode_seed(seed: int, episode: int) -> int:
    """The seed of one episode of a run. They count from 0, and the first has the run's own."""
    return int(generator(seed, f"episode {episode}").integers(2**48)) if episode else seed


def draw_seed(rng: np.random.Generator) -> int:
    """A seed that scikit-learn and numpy both accept."""
    return int(rng.random() * 2**32)


def model_seed(seed: int) -> int:
    """The seed that a rule's models get in a run with this seed."""
    return draw_seed(generator(seed, "agent"))


class Tape:
    """A generator that can be wound to any place, counted from where it stands at first."""

    def __init__(self, rng: np.random.Generator):
        self._rng = rng
        self._origin = rng.bit_generator.state

    def at(self, place: int) -> np.random.Generator:
        """The generator, after so many draws."""
        bits = self._rng.bit_generator
        bits.state = self._origin
        bits.advance(place)  # type: ignore[attr-defined]
        return self._rng

    def track(self, number: int) -> np.random.Generator:
        """Tracks lie far apart, at a step that leaves no pattern in the generator's low bits."""
        return self.at((number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)


class Tags:
    """The tags that break ties. Each depends on the seed and its element's position alone."""

    def __init__(self, seed: int):
        self._tape = Tape(generator(seed, "tags"))
        self._first = 0
        self._tags: Array = np.empty(0)
        self._index: Array = np.empty(0)

    def at(self, position: int, n: int) -> tuple[Array, Array]:
        """The tags and the positions of the `n` elements from a position on."""
        if position < self._first or position + n > self._first + len(self._tags):
            size = max(n, _TAGS_AHEAD)
            self._tags = self._tape.at(position).random(size)
            self._index = np.arange(position, position + size)
            self._first = position
        offset = position - self._first
        return self._tags[offset : offset + n], self._index[offset : offset + n]
