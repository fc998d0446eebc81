import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagbench.usmt import language as languages
from tagbench.usmt import neighbours, ngrams, tokens
from tagbench.usmt.extraction import extract_pairs
from tagbench.usmt.language import BITS, EDGE, phrase_words
from tagbench.usmt.phrases import Pairs, merge_pairs, phrase_table
from tagbench.usmt.refinement import combine_directions
from tagbench.usmt.search import decode


def idle():
    pass


def as_text(sentences):
    return np.array([EDGE, *(word for sentence in sentences for word in (*sentence, EDGE))], dtype=np.int32)


def as_pairs(weights):
    keys = [[sum(word << BITS * place for place, word in enumerate(side)) for side in pair] for pair in weights]
    return merge_pairs([Pairs(*np.array(keys).T, np.array([*weights.values()], dtype=np.float32))])


def as_dict(pairs):
    sides = ([tuple(filter(None, row)) for row in phrase_words(side).tolist()] for side in pairs[:2])
    return dict(zip(zip(*sides, strict=True), pairs.weights.tolist(), strict=True))


@given(st.text() | st.text("a1 .,(漢\u0301"))
def test_joining_tokens_gives_the_sentence_back(text):
    assert tokens.join(tokens.split(text)) == " ".join(text.split())


def test_a_word_is_the_same_token_whatever_touches_it():
    assert [token for token in tokens.split('"Well," (well-made) 1,5.') if "\t" not in token] == [
        *("Well", "well", "made", "1,5")
    ]


def test_a_word_is_spelled_as_it_is_inside_sentences():
    text = ["The EU met.", "The man left.", "Then the EU left Paris."]
    language = languages.read_language(text, np.random.default_rng(0), idle)
    assert {"the", "EU", "Paris", "then"} <= set(language.forms)


def test_a_long_text_is_sampled_and_its_rare_words_become_unknown(monkeypatch):
    monkeypatch.setattr(languages, "MAX_TOKENS", 300)
    monkeypatch.setattr(languages, "MAX_WORDS", 20)
    language = languages.read_language([f"word {n}" for n in range(1000)], np.random.default_rng(0), idle)
    assert language.counts[:3].tolist() == [101, 81, 100]
    assert max(map(int, language.words[3:])) > 500


def test_neighbours_are_those_of_a_full_sort(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 300)
    queries, items = np.random.default_rng(0).normal(size=(2, 40, 8)).astype(np.float32)
    assert (neighbours.nearest(queries, items, 5, idle)[0] == np.argsort(-queries @ items.T)[:, :5]).all()


@pytest.mark.parametrize("limit", [10**6, 60, 1])
def test_the_next_words_probabilities_sum_to_one_however_the_model_is_pruned(monkeypatch, limit):
    monkeypatch.setattr(ngrams, "MAX_NGRAMS", limit)
    draw = random.Random(0)
    text = as_text(draw.choices(range(2, 10), range(1, 9), k=draw.randint(1, 7)) for _ in range(200))
    model = ngrams.estimate_language_model(text, 10, idle)
    assert len(model.words) <= 10 + 3 * limit
    for state in range(ngrams.NO_CONTEXT, len(model.words)):
        assert sum(math.exp(ngrams.advance(model, state, word)[0]) for word in range(10)) == pytest.approx(1, abs=1e-4)


def translated(sentence, scores, target_text, reorder=True):
    text, model = as_text([sentence]), ngrams.estimate_language_model(as_text(target_text), 30, idle)
    segments = decode(text, text, phrase_table(as_pairs(scores)), model, idle, reorder=reorder)
    return [word for word in segments.targets.ravel().tolist() if word], text, segments


def test_a_word_three_places_back_decides_between_two_translations():
    scores = {((2,), (15,)): -0.7, ((2,), (16,)): -0.7}
    target_text = [(11, 13, 14, 15), (12, 13, 14, 16)] * 5
    assert translated((11, 13, 14, 2), scores, target_text)[0] == [11, 13, 14, 15]
    assert translated((12, 13, 14, 2), scores, target_text)[0] == [12, 13, 14, 16]


def test_words_move_into_the_targets_order_only_if_they_may():
    scores = {((word,), (word + 10,)): 0 for word in range(2, 6)}
    target_text = [(12, 14, 13, 15)] * 50
    assert translated((2, 3, 4, 5), scores, target_text)[0] == [12, 14, 13, 15]
    assert translated((2, 3, 4, 5), scores, target_text, reorder=False)[0] == [12, 13, 14, 15]


def test_extracted_phrases_never_cut_a_link():
    """2 3 becomes 13 12, word for word, and 4 becomes the two words 14 15."""
    scores = {((2,), (12,)): -5, ((3,), (13,)): -5, ((4,), (14, 15)): 0, ((2, 3), (13, 12)): 0}
    _, text, segments = translated((2, 3, 4), scores, [(13, 12, 14, 15)])
    assert as_dict(extract_pairs(text, segments, as_pairs(dict.fromkeys(scores, 1)), idle)) == dict.fromkeys(scores, 1)


def test_what_only_one_direction_used_counts_for_little_or_nothing():
    both, word, phrase = ((2,), (12,)), ((2,), (13,)), ((2, 3), (12,))
    weights = as_dict(combine_directions(as_pairs({both: 4, word: 50, phrase: 50}), as_pairs({both: 9})))
    assert weights[both] == pytest.approx(6, abs=0.01)
    assert 0 < weights[word] < 1
    assert phrase not in weights
