import io

import pyonmttok
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from support import SHARED, lines, needs_shared
from tagbench.demo.grammar import sentence_pairs
from tagbench.lines import tidy
from tagbench.text.subwords import Segmenter, join, learn_codes
from tagbench.text.vocabulary import SPECIALS

SENTENCES = [side for pair in sentence_pairs("Law", "qab", 200) for side in pair]
AWKWARD = ["@@", "￨", "￭", "<unk>", "@EMEA@", "</w>", "｟a b｠", "％0020", "␛32␛", "\u0301", "▁", " ", "\x00", "#"]


@pytest.fixture(scope="module")
def codes():
    return learn_codes([*SENTENCES, *AWKWARD * 50], 150)


@pytest.fixture(scope="module")
def segmenter(codes):
    return Segmenter(codes)


@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=6)).map("".join).map(tidy))
@example("Er sagte: „3,5 % (ca.) – z. B. für's Jahr“ a@@ b")
def test_any_text_survives_the_way_through_subwords_and_back(segmenter, text):
    assert join(segmenter.split(text)) == text


def test_text_never_becomes_a_tag_or_a_special_token(segmenter):
    reserved = ["@EMEA@", *SPECIALS]
    assert not set(segmenter.split(" ".join(reserved))) & set(reserved)


def subword_nmt_codes(sentences, size):
    words, codes = pyonmttok.Tokenizer("aggressive"), io.StringIO()
    learn_bpe([" ".join(words(sentence)) for sentence in sentences], codes, size)
    return codes.getvalue()


@given(st.lists(st.text("abč", min_size=2, max_size=9), min_size=1, max_size=30))
def test_codes_are_those_that_subword_nmt_learns(words):
    assert learn_codes(words * 2, 25) == subword_nmt_codes(words * 2, 25)


@needs_shared
def test_codes_of_real_text_are_those_that_subword_nmt_learns():
    sentences = [tidy(line) for line in lines(SHARED / "corpora/de-en/Europarl.de-en.de")[:1000]]
    assert learn_codes(sentences, 3000) == subword_nmt_codes(sentences, 3000)


def test_codes_segment_the_same_way_in_subword_nmt(codes, segmenter):
    theirs, words = BPE(io.StringIO(codes), separator=""), pyonmttok.Tokenizer("aggressive")
    for sentence in SENTENCES:
        ours = [token.strip("￭") for token in segmenter.split(sentence)]
        assert ours == theirs.segment_tokens(words(sentence))
    assert any(len(segmenter.split(sentence)) > len(words(sentence)) for sentence in SENTENCES)


@pytest.mark.parametrize("number", [10, 13, 0xD800, 999_999])
def test_a_model_cannot_write_a_line_break_or_an_invalid_character(number):
    assert join(["a", f"￭␛{number}␛￭", "b"]) == "ab"
