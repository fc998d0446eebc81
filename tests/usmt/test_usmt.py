import os
import random
import subprocess
import sys
from hashlib import sha256

import numpy as np
import pytest

from cipher import by_frequency_rank, encipher, recovered
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.common.errors import UsageError
from tagbench.usmt import learn, translate

WORDS = [first + vowel + last for first in "bdfgk" for vowel in "aeiou" for last in "lmnrst"]


def chain_text(count):
    """As in a language, frequencies follow Zipf's law, and words have classes as well as tastes of their own."""
    draw, hidden = random.Random(0), np.random.default_rng(0)
    classes = hidden.geometric(0.25, len(WORDS)).clip(max=9)
    affinities = hidden.gamma(0.4, size=(10, 10))[np.ix_(classes, classes)]
    affinities *= hidden.gamma(0.3, size=affinities.shape) / (np.arange(len(WORDS)) + 10)
    odds = dict(zip(WORDS, affinities.cumsum(1).tolist(), strict=True))
    for _ in range(count):
        words = [draw.choice(WORDS)]
        for _ in range(draw.randint(5, 11)):
            words += draw.choices(WORDS, cum_weights=odds[words[-1]])
        yield f"{' '.join(words).capitalize()}."


def demo_texts():
    foreign, english = zip(*sentence_pairs("Law", "qab", 600), strict=True)
    return [f"{line[:-1]} to Paris in {1990 + n % 3}." for n, line in enumerate(english[:300])], foreign[300:]


@pytest.fixture(scope="module")
def into_english():
    english, foreign = demo_texts()
    return learn([f"{line} {2000 + n % 3}" for n, line in enumerate(foreign)], english, seed=1)


def test_a_word_cipher_is_broken_without_a_shared_string_and_better_after_back_translation():
    plain = list(chain_text(12_200))
    secret = encipher(plain, random.Random(1))
    source, target, test, references = secret[:6000], plain[6000:-200], secret[-200:], plain[-200:]
    first, refined = (translate(learn(source, target, seed=1, rounds=rounds), test) for rounds in (0, 2))
    assert recovered(by_frequency_rank(source, target, test), references) < 0.5
    assert recovered(refined, references) > max(0.9, recovered(first, references))
    assert sum(map(str.__eq__, refined, references)) > 100  # With the capital and the full stop.


def test_pretrained_vectors_decide_between_words_that_the_text_cannot_tell_apart(tmp_path):
    draw, normal = random.Random(0), np.random.default_rng(0)
    words = WORDS[:60]
    lines = [" ".join(draw.choices(words, [1 / (rank + 3) for rank in range(60)], k=8)) for _ in range(2050)]
    secret = [" ".join(f"x{word}" for word in line.split()) for line in lines]
    vectors = normal.normal(size=(60, 10)) * np.linspace(3, 1, 10)
    rotated = np.pad(vectors, ((0, 0), (0, 2))) @ np.linalg.qr(normal.normal(size=(12, 12)))[0]
    files = tmp_path / "source.vec", tmp_path / "target.vec"
    rows = [
        "".join(f"{prefix}{word} {' '.join(map(str, row))} \r\n" for word, row in zip(words, side, strict=True))
        for prefix, side in (("X", vectors), ("", rotated))
    ]
    files[0].write_text(f"60 10\n{rows[0]}")
    files[1].write_text(rows[1])
    without, given = (
        recovered(
            translate(learn(secret[:1000], lines[1000:2000], seed=1, rounds=0, embeddings=chosen), secret[2000:]),
            lines[2000:],
        )
        for chosen in (None, files)
    )
    assert without < 0.6 < 0.9 < given


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 3\nthe 1 2 3\nother 1 2\n", "line 3: 2 numbers where 3 are due"),
        (b"2 3\nthe 1 2\n", "line 2: 2 numbers where 3 are due"),
        (b"the\nplan\n", "line 1: 0 numbers"),
        (b"plan 1 2\nthe 1 two\n", "line 2: could not convert"),
        (b"the 1 nan\n", "line 1: a number is not finite"),
        (b"the 1 1e99\n", "line 1: a number is not finite"),
        (b"2 3\nthe \xff\xfe\n", "line 2: byte 0xff is not UTF-8"),
        (b"der 1 2\nthe 3 4\n", "vectors for only 1 words"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_file_of_vectors_is_refused_with_its_place(tmp_path, content, message):
    path = tmp_path / "words.vec"
    if content:
        path.write_bytes(content)
    with pytest.raises(UsageError, match=f"words.vec.*{message}"):
        learn(*demo_texts(), seed=1, embeddings=(path, path))


@pytest.mark.parametrize("text", [[], ["One sentence of quite a few words, again and again and again."] * 500])
def test_too_little_text_is_refused(text):
    with pytest.raises(UsageError, match=r"the target text has [01] distinct sentences.*more monolingual text"):
        learn(demo_texts()[0], text, seed=1)


def test_text_without_any_repeated_phrase_is_enough():
    assert all(translate(learn([*WORDS, *map(str.upper, WORDS)], demo_texts()[0], seed=1), WORDS))


def test_a_seed_gives_the_same_bytes_in_another_process():
    script = """
import hashlib
from tagbench.usmt import learn
from tagbench.cli.demo.grammar import sentence_pairs
print(hashlib.sha256(learn(*zip(*sentence_pairs("Law", "qaa", 200)), seed=3)).hexdigest())
"""
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == sha256(learn(*zip(*sentence_pairs("Law", "qaa", 200), strict=True), seed=3)).hexdigest()


def test_every_sentence_gets_one_line_whatever_it_holds(into_english):
    sentences = ["?", "<edge> <unknown>", "\u200b", "漢字 🙂", "\x00", " ".join(demo_texts()[1])]
    outputs = translate(into_english, sentences)
    assert len(outputs) == len(sentences)
    assert all(line and line == " ".join(line.split()) for line in outputs)
    assert translate(into_english, []) == []
    assert translate(into_english, ["", "?"]) == ["", "?"]


def test_numerals_and_unknown_words_are_copied_as_written(into_english):
    assert translate(into_english, ["2001", "(McCoy's) 3.5"]) == ["2001", "(McCoy's) 3.5"]


def test_output_is_cased_as_the_target_text_is(into_english):
    outputs = translate(into_english, demo_texts()[1])
    assert all(line[0] == line[0].upper() for line in outputs)
    inside = {word.strip(".") for line in outputs for word in line.split()[1:]}
    assert "the" in inside
    assert not inside & {"The", "paris"}
    assert translate(into_english, ["7 PARIS"]) == ["7 PARIS"]


def test_a_sentence_translates_the_same_in_any_company(into_english):
    sentences = demo_texts()[1][:3]
    assert translate(into_english, sentences) == [translate(into_english, [line])[0] for line in sentences]


def test_a_tick_that_raises_cancels(into_english):
    def cancel():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        learn(*demo_texts(), seed=1, tick=cancel)
    with pytest.raises(InterruptedError):
        translate(into_english, ["word"], cancel)


def test_a_cut_off_system_is_refused(into_english):
    with pytest.raises(UsageError, match="learn it again"):
        translate(into_english[:-10], ["word"])
