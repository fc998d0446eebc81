"""Preparing refuses a study whose scores would be taken with the wrong tokenizer."""

import pytest

import tagbench
from tagbench import Study, UsageError
from tagbench.cli.demo.grammar import sentence_pairs

PAIRS = list(sentence_pairs("Law", "qaa", 120))
AS_HAN = {letter: 0x4E00 + letter for letter in range(ord("A"), ord("z") + 1)}


def corpus(folder, name, is_chinese=False):
    lines = [f"{english}\t{other.translate(AS_HAN) if is_chinese else other}\n" for other, english in PAIRS]
    (folder / name).write_text("".join(lines))
    return str(folder / name)


def study(pair, place, **more):
    sizes = {"train": 20, "valid": 5, "test": 5}
    return Study(name="s", pairs=pair, domains={"Law": place}, slice=sizes, subwords={"size": 100}, **more)


@pytest.mark.parametrize("code", ["cn", "jp", "zhs", "kr", "qaa"])
def test_chinese_text_under_a_code_that_is_scored_by_words_is_refused(tmp_path, code):
    with pytest.raises(UsageError, match=f"{code} names no known language|but {code} is scored as"):
        tagbench.prepare(study(f"en-{code}", corpus(tmp_path, "c.tsv", is_chinese=True)), tmp_path / "out")


@pytest.mark.parametrize(("pair", "is_chinese"), [("en-zh", True), ("en-qab", False), ("xx-en", False)])
def test_a_target_in_its_own_script_is_prepared_whatever_the_source_is_called(tmp_path, pair, is_chinese):
    assert tagbench.prepare(study(pair, corpus(tmp_path, "c.tsv", is_chinese)), tmp_path / "out").pairs[pair]


def test_an_unseen_corpus_in_another_script_is_refused(tmp_path):
    unseen = {"News": corpus(tmp_path, "news.tsv", is_chinese=True)}
    with pytest.raises(UsageError, match="the de side of News en-de is written in Chinese"):
        tagbench.prepare(study("en-de", corpus(tmp_path, "c.tsv"), unseen=unseen), tmp_path / "out")


def test_valid_under_an_unseen_corpus_changes_nothing(tmp_path):
    law, news = corpus(tmp_path, "c.tsv"), corpus(tmp_path, "news.tsv")
    plain = tagbench.prepare(study("en-de", law, unseen={"News": news}), tmp_path / "plain")
    with_valid = tagbench.prepare(study("en-de", law, unseen={"News": {"train": news, "valid": law}}), tmp_path / "out")
    assert with_valid.pairs["en-de"].unseen == plain.pairs["en-de"].unseen
