"""Each method against its own library."""

import io
import warnings
from collections import Counter

import pyonmttok
import pytest
from hypothesis import given
from hypothesis import strategies as st
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from support import SHARED, lines, needs_shared
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.common.errors import UsageError
from tagbench.common.lines import tidy
from tagbench.data.text import korean
from tagbench.data.text.bpe import Bpe
from tagbench.data.text.marks import join
from tagbench.data.text.subwords import Unigram
from tagbench.data.text.vocabulary import DRAWS
from tagbench.data.text.words import Tokenizer, WordModel

SENTENCES = [side for pair in sentence_pairs("Law", "qab", 200) for side in pair]
WORDS = Tokenizer(WordModel())


def our_codes(sentences, size):
    return Bpe.learn(WORDS.count(sentences), size).decode()


def subword_nmt_codes(sentences, size):
    words, codes = pyonmttok.Tokenizer("aggressive"), io.StringIO()
    learn_bpe([" ".join(words(sentence)) for sentence in sentences], codes, size)
    return codes.getvalue()


@given(st.lists(st.text("abč", min_size=2, max_size=9), min_size=1, max_size=30))
def test_codes_are_those_that_subword_nmt_learns(words):
    assert our_codes(words * 2, 25) == subword_nmt_codes(words * 2, 25)


@needs_shared
def test_codes_of_real_text_are_those_that_subword_nmt_learns():
    sentences = [tidy(line) for line in lines(SHARED / "corpora/de-en/Europarl.de-en.de")[:1000]]
    assert our_codes(sentences, 3000) == subword_nmt_codes(sentences, 3000)


def test_codes_segment_the_same_way_in_subword_nmt():
    codes = our_codes(SENTENCES, 150)
    ours, theirs = Bpe(codes.encode()), BPE(io.StringIO(codes), separator="￭")
    words = list(WORDS.count(SENTENCES))
    assert [piece for word in words for piece in ours.cut(word)] == theirs.segment_tokens(words) != words


@given(st.lists(st.text("कखािंab\u0301", min_size=2, max_size=7), min_size=5, max_size=40))
def test_words_with_combining_marks_are_cut_as_onmt_translate_cuts_them(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("marks") / "bpe.codes"
    path.write_bytes(Bpe.learn(Counter(words * 2), 30))
    ours = Bpe(path.read_bytes())
    theirs = pyonmttok.Tokenizer("space", joiner_annotate=True, bpe_model_path=str(path))
    assert [ours.cut(word) for word in words] == [theirs(word) for word in words]


@pytest.mark.parametrize("frequencies", [{}, {"a": 9}, {"ab": 1}])
def test_text_without_a_repeated_pair_of_letters_is_too_small_for_bpe(frequencies):
    with pytest.raises(UsageError, match="too small to learn subwords"):
        Bpe.learn(frequencies, 10)


def test_learning_prints_nothing(capsys):
    assert our_codes(SENTENCES, 10_000).count("\n") > 100
    assert capsys.readouterr() == ("", "")


def test_bpe_dropout_skips_a_merge_at_the_given_rate():
    draws = Bpe(b"#version: 0.2\na b</w>\n").draws(["ab"] * 100, 0.2)
    assert draws.count(["a￭", "b"]) / (100 * DRAWS) == pytest.approx(0.2, abs=0.03)


def test_unigram_sampling_prefers_the_likeliest_cut_more_as_its_power_rises():
    counts = WORDS.count(SENTENCES)
    model, word = Unigram(Unigram.learn(counts, 150)), max(counts, key=lambda word: counts[word] * len(word))
    flat, sharp = (model.draws([word] * 10, power).count(model.cut(word)) for power in (0.01, 0.9))
    assert flat < sharp


def test_sentencepiece_says_what_size_its_alphabet_needs():
    with pytest.raises(UsageError, match=r"raise subwords\.size to over \d+"):
        Unigram.learn(WORDS.count(SENTENCES), 10)


@pytest.mark.parametrize("number", [10, 13, 0xD800, 999_999])
def test_a_model_cannot_write_a_line_break_or_an_invalid_character(number):
    assert join(["a", f"￭␛{number}␛￭", "b"]) == "ab"


@given(st.lists(st.text("가나다라", min_size=1, max_size=6), min_size=20, max_size=60))
def test_cohesion_cuts_words_as_soynlp_does(words):
    with warnings.catch_warnings(action="ignore"):
        from soynlp.tokenizer import LTokenizer
        from soynlp.word import WordExtractor
    extractor = WordExtractor(verbose_points=0)
    extractor.train([" ".join(words)] * 2)
    scores = {word: forward for word, (forward, _) in extractor.all_cohesion_scores().items() if forward}
    ours = korean.cohesion(Counter(words * 2))
    assert ours == pytest.approx(scores)
    cuts = [part for word in words for part in korean.stem_and_ending(word, ours) if part]
    assert cuts == LTokenizer(ours).tokenize(" ".join(words))
