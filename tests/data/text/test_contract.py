"""The promises that every segmenter keeps."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import tagbench
from support import lines, onmt_translate, small_study
from tagbench.cli.demo import write_demo
from tagbench.cli.main import main
from tagbench.common.lines import as_bytes, as_lines, tidy
from tagbench.data.text.marks import join
from tagbench.data.text.segmenter import Segmentation, Segmenter
from tagbench.data.text.subwords import METHODS
from tagbench.data.text.vocabulary import SPECIALS, UNK, Sequences, Vocabulary
from tagbench.data.text.words import CUTS
from tagbench.study.text_options import SAMPLING_METHODS, SUBWORD_METHODS, WordMethod

AWKWARD = [
    "@@",
    "￨",
    "￭",
    "<unk>",
    "@Law@",
    "</w>",
    "</s>",
    "｟a b｠",
    "％0020",
    "␛32␛",
    "\u0301",
    "▁",
    " ",
    "\x00",
    "#",
    "했다",
]
GRID = [
    {"subwords": list(METHODS)},
    {"tokenizer": list(WordMethod.__args__)},
    {"subwords.joint": False},
    {"subwords": ["bpe", "unigram"], "subwords.sampling": 0.05},
]
SETUPS = [f"subwords={name}" for name in METHODS] + [f"tokenizer={name}" for name in WordMethod.__args__[1:]]
SETUPS += ["subwords.joint=0", "subwords.sampling=0.05", "subwords=unigram,subwords.sampling=0.05"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The demo's source, spelt in Hangul so that the Korean tokenizers have work, among awkward text."""
    write_demo(folder := tmp_path_factory.mktemp("contract"))
    for domain in ("Finance", "Law"):
        source, target = (lines(folder / f"{domain}.qab-en.{code}") for code in ("qab", "en"))
        source = ["".join(chr(0xAC00 + 28 * (ord(c) % 97)) if c.isalpha() else c for c in line[:-1]) for line in source]
        source = [line + "은를도"[number % 3] for number, line in enumerate(source)]
        source[::20] = [f"{line} @Law@ <unk> <s>" for line in source[::20]]
        for code, text in (("ko", source), ("en", target)):
            (folder / f"{domain}.ko-en.{code}").write_bytes(as_bytes(text))
    study = small_study(
        folder,
        pairs="ko-en",
        domains={name: f"{name}.{{pair}}" for name in ("Finance", "Law")},
        slice={"train": 250, "valid": 8, "test": 10},
        tokenizer={"pattern": r"\w{1,3}"},
        subwords={"size": 130},
        variants="tagged",
        model={"layers": 1, "hidden_size": 32, "word_vec_size": 32, "dropout": 0},
        train={"epochs": 2, "optim": "adam", "learning_rate": 0.02, "param_init": 0.3},
        decode={"beam_size": 2},
        grid=GRID,
        probes=False,
        precision="fp32",
    )
    return tagbench.run(study, folder / "out")


@pytest.fixture(scope="module", params=SETUPS)
def run(results, request):
    return next(run for run in results.runs if run.cell.setup == request.param)


@pytest.fixture(scope="module")
def encoding(results, run):
    return results.data.pairs["ko-en"].encoding(run.cell)


@pytest.fixture(scope="module")
def segmenter(results, encoding):
    return Segmenter(Segmentation.model_validate_json(results.blobs.read(encoding.segmentation)).source)


def test_the_study_file_offers_exactly_the_methods_that_there_are():
    assert list(SUBWORD_METHODS) == list(METHODS)
    assert set(SAMPLING_METHODS) == {name for name, method in METHODS.items() if hasattr(method, "draws")}
    assert set(WordMethod.__args__) == set(CUTS)


def test_every_setup_is_held_to_the_contract_and_reported(results):
    assert sorted(results.study.setups) == sorted(SETUPS)
    assert len({run.checkpoint.best for run in results.runs}) == len(SETUPS)
    assert len(lines(results.layout.report / "tables/setups-ko-en.csv")) == 1 + len(SETUPS)
    assert len(lines(results.layout.report / "tables/segmentation.csv")) == 1 + 2 * len(SETUPS)


@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=6)).map("".join).map(tidy))
@example("Er sagte: „3,5 % (ca.) – z. B. für's Jahr“ a@@ b 😀 공부했어요")
def test_any_text_survives_the_way_through_tokens_and_back(segmenter, text):
    tokens = segmenter.split(text)
    assert join(tokens) == text
    assert " ".join(tokens).split() == tokens


def test_a_tag_is_one_token_and_text_never_becomes_one(results, run, encoding):
    vocabulary, blobs = Vocabulary.model_validate_json(results.blobs.read(encoding.vocabulary)), results.blobs
    source = Sequences.from_bytes(blobs.read(run.recipe.train.source))
    if encoding.draws:
        draws = Sequences.from_bytes(blobs.read(encoding.draws.source))
        source = source.sampled(draws, len(vocabulary.source), np.random.RandomState(0))
    reserved = (source.ids < len(SPECIALS) + 2) & ((source.ids != UNK) | (run.cell.subwords.method != "whole"))
    assert np.flatnonzero(reserved).tolist() == source.starts.tolist()
    assert [vocabulary.source[id] for id in source.ids[source.starts[[0, -1]]]] == ["@Finance@", "@Law@"]
    if run.cell.subwords.method != "whole":
        texts = [join([vocabulary.source[id] for id in ids[1:]]) for ids in np.split(source.ids, source.starts[1:])]
        parts = results.data.pairs["ko-en"].domains.values()
        assert texts == [line for part in parts for line in as_lines(blobs.read(part.texts["train"].source))]


def test_another_process_prepares_the_same_bytes(results, tmp_path):
    code = (
        "import sys, tagbench; print(tagbench.prepare(tagbench.load_study(sys.argv[1]), sys.argv[2]).model_dump_json())"
    )
    command = [sys.executable, "-c", code, results.layout.root.with_name("study.yaml"), tmp_path]
    printed = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, check=True).stdout
    assert json.loads(printed) == results.data.model_dump(mode="json")


def test_translate_and_an_export_give_the_studys_own_outputs(results, run, tmp_path):
    translator, source = (
        tagbench.Translator(results.layout.root, run=run.name),
        results.layout.data / "ko-en/test.Law.ko",
    )
    outputs = lines(results.layout.outputs / run.name / "test.Law.en")
    assert translator.translate(lines(source), "Law") == outputs
    assert all(line.startswith("The ") for line in outputs)
    translator.export(tmp_path)
    if not translator.exports_raw_text:
        main(["segment", str(tmp_path), "--input", str(source), "--output", str(source := tmp_path / "segmented")])
    assert onmt_translate(tmp_path / "Law.yaml", source) == outputs
