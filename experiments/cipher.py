"""The unsupervised translator must break a word cipher, given two texts that share no sentence.

`python experiments/cipher.py [--corpora FOLDER] [--sizes N ...]` takes every `.en` file, drops repeats, holds sentences
out and halves the rest. In one half each word, number and punctuation mark becomes a secret string of Cyrillic letters.
Only the scoring sees the held-out text, and only the enciphering sees the key.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from tagbench.common.lines import File, tidy
from tagbench.usmt import learn, tokens, translate

HELD_OUT = 2000
LETTERS = "бвгджзклмнпрстфхцчшщ"


def plain(sentence: str) -> list[str]:
    """Tokens without case or spacing, which the cipher hides and the scoring ignores."""
    return [token.strip(tokens.GLUE) for token in tokens.split(sentence.lower())]


def read_english(folder: Path) -> list[str]:
    """Copies that differ only in case, punctuation, numbers or tokenisation count as repeats."""
    lines = (tidy(line) for path in sorted(folder.rglob("*.en")) for line in File(path).lines())
    distinct = {"".join(filter(str.isalpha, line.lower())): line for line in lines}
    return [line for letters, line in distinct.items() if letters]


def encipher(sentences: Sequence[str], draw: random.Random) -> list[str]:
    words = sorted({*chain.from_iterable(map(plain, sentences))})
    codes = draw.sample(range(len(LETTERS) ** 6), len(words))
    spelled = ("".join(LETTERS[code // len(LETTERS) ** place % len(LETTERS)] for place in range(6)) for code in codes)
    key = dict(zip(words, spelled, strict=True))
    return [" ".join(key[word] for word in plain(sentence)) for sentence in sentences]


def by_frequency_rank(source: Iterable[str], target: Iterable[str], sentences: Iterable[str]) -> list[str]:
    ranked = [Counter(chain.from_iterable(map(plain, text))).most_common() for text in (source, target)]
    guesses = {secret: word for (secret, _), (word, _) in zip(*ranked, strict=False)}
    return [" ".join(guesses.get(secret, secret) for secret in sentence.split()) for sentence in sentences]


def recovered(outputs: Iterable[str], references: Iterable[str]) -> float:
    """One less the word error rate, without punctuation: a wrong, missing, extra or misplaced word is an error."""
    errors = total = 0
    for pair in zip(outputs, references, strict=True):
        output, reference = ([word for word in plain(line) if word[0].isalnum()] for line in pair)
        errors, total = errors + Levenshtein.distance(output, reference), total + len(reference)
    return 1 - errors / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path(__file__).resolve().parents[2] / "shared/corpora")
    parser.add_argument("--sizes", type=int, nargs="+", default=[4_000, 12_000, 40_000], help="sentences a side")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    english, draw = read_english(options.corpora), random.Random(options.seed)
    if len(english) < 2 * HELD_OUT:
        parser.error(f"the .en files under {options.corpora} have only {len(english):,} sentences: name --corpora")
    draw.shuffle(english)
    secret, half = encipher(english, draw), (len(english) - HELD_OUT) // 2
    test, references = secret[-HELD_OUT:], english[-HELD_OUT:]
    print("| Sentences a side | Words a side | Recovered | By frequency rank | Learning, CPU s | Sentences a CPU s |")
    print("|---|---|---|---|---|---|")
    for size in sorted({min(size, half) for size in options.sizes}):
        source, target = secret[:size], english[half : half + size]
        start = time.process_time()
        system = learn(source, target, seed=options.seed, rounds=options.rounds)
        learned = time.process_time()
        outputs = translate(system, test)
        speed = len(test) / (time.process_time() - learned)
        baseline = recovered(by_frequency_rank(source, target, test), references)
        print(
            f"| {size:,} | {sum(len(line.split()) for line in target):,} | {recovered(outputs, references):.1%} "
            f"| {baseline:.1%} | {learned - start:.0f} | {speed:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
