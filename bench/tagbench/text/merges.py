"""Learning byte-pair merges (Sennrich, Haddow and Birch 2016): the same as subword-nmt's, far sooner.

subword-nmt searches all pairs of symbols for each merge, which at 32,000 merges is most of the time that
preparing a study takes. Here the pairs wait in a heap.
"""

import heapq
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise

END_OF_WORD = "</w>"
MIN_COUNT = 2

Pair = tuple[str, str]


def _merged(symbols: list[str], pair: Pair) -> list[str]:
    result: list[str] = []
    for symbol in symbols:
        if symbol == pair[1] and result and result[-1] == pair[0]:
            result[-1] += symbol
        else:
            result.append(symbol)
    return result


def merges(frequencies: Mapping[str, int]) -> Iterator[Pair]:
    """Again and again, the most frequent pair of neighbouring symbols; among equals, the last in order."""

    @cache
    def backwards(symbol: str) -> str:
        return "".join(chr(sys.maxunicode - ord(character)) for character in f"{symbol}\0")

    def entry(pair: Pair) -> tuple[int, str, str, Pair]:
        return -counts[pair], backwards(pair[0]), backwards(pair[1]), pair

    words, weights = [[*word[:-1], word[-1] + END_OF_WORD] for word in frequencies], list(frequencies.values())
    counts: defaultdict[Pair, int] = defaultdict(int)
    homes: defaultdict[Pair, set[int]] = defaultdict(set)  # The words that have, or had, each pair.
    for number, symbols in enumerate(words):
        for pair in pairwise(symbols):
            counts[pair] += weights[number]
            homes[pair].add(number)

    heap = sorted(entry(pair) for pair, count in counts.items() if count >= MIN_COUNT)
    while heap and -heap[0][0] >= MIN_COUNT:
        count, _, _, best = heapq.heappop(heap)
        if counts[best] != -count:  # A count that has fallen is only put right when it comes up.
            heapq.heappush(heap, entry(best))
            continue
        yield best
        new, risen = "".join(best), set()
        for number in homes.pop(best):
            old, weight = words[number], weights[number]
            if best[0] not in old or best[1] not in old:
                continue
            words[number] = _merged(old, best)
            for pair in pairwise(old):
                counts[pair] -= weight
            for pair in pairwise(words[number]):
                counts[pair] += weight
                if new in pair:
                    homes[pair].add(number)
                    risen.add(pair)
        for pair in risen:
            if counts[pair] >= MIN_COUNT:
                heapq.heappush(heap, entry(pair))
