"""How a first study divides each corpus."""

from typing import NamedTuple

from tagbench.cli.init.domains import Domain

# Each is a share of a domain's usable pairs, with the most pairs that it comes to. A pooled interval of ±0.5 BLEU
# takes about 3,000 test sentences.
VALID = 0.04, 500
TEST = 0.2, 1500
RESERVE = 0.1, 3000


class Sizes(NamedTuple):
    """The sentence pairs of one domain."""

    train: int  # About. It is what the others leave.
    valid: int
    test: int
    reserve: int


def sizes_of(domain: Domain, usable: int) -> Sizes:
    """The sizes for a corpus of so many usable pairs. The user's own test set cannot grow, so has no reserve."""
    valid = _part(usable, *VALID)
    test = _part(usable, *TEST)
    reserve = 0 if "test" in domain.places else _part(usable, *RESERVE)
    held_out = sum(size for split, size in (("valid", valid), ("test", test)) if split not in domain.places)
    return Sizes(usable - held_out - reserve, valid, test, reserve)


def _part(usable: int, share: float, most: int) -> int:
    """A share of the pairs, rounded to two significant digits: 1,234 gives 1,200."""
    return min(most, int(float(f"{share * usable:.2g}")))
