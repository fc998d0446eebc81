"""How well the unsupervised translator breaks a word cipher, given two texts that share no sentence.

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
CODE_LENGTH = 6
LETTERS = "бвгджзклмнпрстфхцчшщ"


def plain_tokens(sentence: str) -> list[str]:
    """A sentence's tokens without case or spacing, which the cipher hides and the scoring ignores."""
    return [token.strip(tokens.GLUE) for token in tokens.split(sentence.lower())]


def read_english(folder: Path) -> list[str]:
    """The distinct sentences of the `.en` files under a folder.

    Copies that differ only in case, punctuation, numbers or tokenisation count as repeats.
    """
    by_letters = {}
    for path in sorted(folder.rglob("*.en")):
        for line in File(path).lines():
            sentence = tidy(line)
            letters = "".join(filter(str.isalpha, sentence.lower()))
            if letters:
                by_letters[letters] = sentence
    return list(by_letters.values())


def encipher(sentences: Sequence[str], draw: random.Random) -> list[str]:
    """The sentences with each distinct token replaced by a random code word of its own."""
    words = sorted(_count_tokens(sentences))
    codes = draw.sample(range(len(LETTERS) ** CODE_LENGTH), len(words))
    key = {word: _code_word(code) for word, code in zip(words, codes, strict=True)}
    return [" ".join(key[word] for word in plain_tokens(sentence)) for sentence in sentences]


def _code_word(code: int) -> str:
    """A number, written with LETTERS as its digits."""
    word = ""
    for _ in range(CODE_LENGTH):
        code, digit = divmod(code, len(LETTERS))
        word += LETTERS[digit]
    return word


def _count_tokens(sentences: Iterable[str]) -> Counter[str]:
    return Counter(chain.from_iterable(map(plain_tokens, sentences)))


def by_frequency_rank(source: Iterable[str], target: Iterable[str], sentences: Iterable[str]) -> list[str]:
    """The baseline: decipher sentences by taking the source's nth most frequent token for the target's nth."""
    source_ranking = [token for token, _ in _count_tokens(source).most_common()]
    target_ranking = [token for token, _ in _count_tokens(target).most_common()]
    guesses = dict(zip(source_ranking, target_ranking, strict=False))
    return [" ".join(guesses.get(secret, secret) for secret in sentence.split()) for sentence in sentences]


def recovered(outputs: Iterable[str], references: Iterable[str]) -> float:
    """One less the word error rate, without punctuation: a wrong, missing, extra or misplaced word is an error."""
    errors = 0
    total = 0
    for output, reference in zip(outputs, references, strict=True):
        reference_words = _words(reference)
        errors += Levenshtein.distance(_words(output), reference_words)
        total += len(reference_words)
    return 1 - errors / total


def _words(sentence: str) -> list[str]:
    return [token for token in plain_tokens(sentence) if token[0].isalnum()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path(__file__).resolve().parents[2] / "shared/corpora")
    parser.add_argument("--sizes", type=int, nargs="+", default=[4_000, 12_000, 40_000], help="sentences a side")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    english = read_english(options.corpora)
    if len(english) < 2 * HELD_OUT:
        parser.error(f"the .en files under {options.corpora} have only {len(english):,} sentences: name --corpora")
    draw = random.Random(options.seed)
    draw.shuffle(english)
    secret = encipher(english, draw)
    half = (len(english) - HELD_OUT) // 2
    test = secret[-HELD_OUT:]
    references = english[-HELD_OUT:]
    print("| Sentences a side | Words a side | Recovered | By frequency rank | Learning, CPU s | Sentences a CPU s |")
    print("|---|---|---|---|---|---|")
    for size in sorted({min(size, half) for size in options.sizes}):
        source = secret[:size]
        target = english[half : half + size]
        began = time.process_time()
        system = learn(source, target, seed=options.seed, rounds=options.rounds)
        learned = time.process_time()
        outputs = translate(system, test)
        translated = time.process_time()

        words = sum(len(line.split()) for line in target)
        score = recovered(outputs, references)
        baseline = recovered(by_frequency_rank(source, target, test), references)
        speed = len(test) / (translated - learned)
        row = f"| {size:,} | {words:,} | {score:.1%} | {baseline:.1%} | {learned - began:.0f} | {speed:,.0f} |"
        print(row, flush=True)


if __name__ == "__main__":
    main()
