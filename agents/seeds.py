"""One seed, and an independent generator for each thing that needs randomness."""

import zlib

import numpy as np


def generator(seed: int, purpose: str) -> np.random.Generator:
    """The generator for one purpose. It does not depend on which others exist."""
    sequence = np.random.SeedSequence((zlib.crc32(purpose.encode()), seed))
    return np.random.Generator(np.random.PCG64(sequence))


def replication_seed(seed: int, index: int) -> int:
    """The seed of one replication of a study; 48 bits, which a spreadsheet keeps whole."""
    return int(generator(seed, f"replication {index}").integers(2**48))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed that scikit-learn and numpy both accept."""
    return int(rng.random() * 2**32)


def model_seed(seed: int) -> int:
    """The seed that a rule's models get in a run with this seed."""
    return draw_seed(generator(seed, "agent"))
