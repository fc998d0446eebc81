import hashlib
import itertools
import os
import random
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import SHARED, lines, needs_shared, small_study, tagbench_command, write_study
from tagbench import Study, UsageError, prepare
from tagbench.data.corpus import cutting

SPLITS = ("train", "valid", "test")


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:04}")


def write(prefix, language, pairs, documents=None):
    sides = dict(zip((language, "en"), zip(*pairs, strict=True), strict=True))
    for suffix, side in (sides | ({"docs": documents} if documents else {})).items():
        Path(f"{prefix}.{language}-en.{suffix}").write_text("".join(f"{line}\n" for line in side))


def cut(folder, domains, pairs=("de-en",), **sizes):
    places = {name: f"{folder}/{name}.{{pair}}" for name in domains} if isinstance(domains, str) else domains
    return prepare(Study(name="s", pairs=pairs, domains=places, slice=sizes, subwords={"size": 9}), folder / "out")


def read(folder, split, language="*", pair="*", domain="*"):
    return [
        line for path in sorted(folder.glob(f"out/data/{pair}/{split}.{domain}.{language}")) for line in lines(path)
    ]


def plain(count, language="de", start=0):
    return [(f"{language} {word(n)}", f"en {word(n)}") for n in range(start, start + count)]


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_no_held_out_sentence_is_in_another_split_of_any_domain_or_pair(seed):
    draw = random.Random(seed)
    disguises = [str, str.upper, "{} !".format, "12. {}".format, "„{}“".format, lambda s: s.replace(" ", "")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for domain, language in itertools.product("AB", ("de", "cs")):
            sentences = [[f"{side} {word(draw.randrange(500))}" for side in (language, "en")] for _ in range(400)]
            write(folder / domain, language, [[draw.choice(disguises)(side) for side in pair] for pair in sentences])
        cut(folder, "AB", ("de-en", "cs-en"), train=100, valid=10, test=10, seed=seed)
        folded = [{re.sub("[^a-z]", "", line.lower()) for line in read(folder, split)} for split in SPLITS]
        assert [len(read(folder, split)) for split in SPLITS] == [800, 80, 80]
    assert all(not one & other for one, other in itertools.combinations(folded, 2))


def test_a_document_serves_one_split_and_a_test_set_draws_on_many(tmp_path):
    write(tmp_path / "A", "de", plain(2000), [f"doc{n // 10}" for n in range(2000)])
    cut(tmp_path, "A", train=600, valid=40, test=40)
    train, valid, test = ({line[:-1] for line in read(tmp_path, split, "en")} for split in SPLITS)
    assert not (train & valid or train & test or valid & test)
    assert len(test) >= 20


def test_documents_too_large_for_a_test_set_to_have_several_are_cut_into_blocks(tmp_path):
    write(tmp_path / "A", "de", plain(500), [f"doc{n // 20}" for n in range(500)])
    part = cut(tmp_path, "A", train=400, valid=20, test=20).pairs["de-en"].domains["A"]
    assert (part.by_document, len(set(part.texts["test"].shards))) == (False, 20)


def test_without_documents_shards_are_contiguous_blocks(tmp_path):
    write(tmp_path / "A", "de", plain(3000), ["the only one"] * 3000)
    cut(tmp_path, "A", train=1000, valid=320, test=320)
    assert [len({line[:-1] for line in read(tmp_path, split, "en")}) for split in SPLITS] == [100, 32, 32]


def test_pairs_share_their_english_where_the_corpora_allow(tmp_path):
    write(tmp_path / "A", "de", plain(4000))
    write(tmp_path / "A", "cs", plain(3000, "cs", start=1507))
    cut(tmp_path, "A", ("de-en", "cs-en"), train=400, valid=100, test=100)
    for split, share in {"test": 1, "valid": 0.9, "train": 0.6}.items():
        german, czech = (set(read(tmp_path, split, "en", pair)) for pair in ("de-en", "cs-en"))
        assert len(german & czech) >= share * len(german)


def test_each_reason_for_dropping_a_pair_is_counted(tmp_path):
    odd = [("", "a"), ("a " * 81, "a " * 81), ("a", "b" * 60), *plain(2), ("Ja.", "Yes, it is.")]
    write(tmp_path / "A", "de", plain(50) + odd)
    cleaning = cut(tmp_path, "A", train=5, valid=5, test=5).pairs["de-en"].domains["A"].cleaning
    assert dict(cleaning) == {"read": 56, "empty": 1, "too_long": 1, "length_ratio": 1, "repeats": 2}


def own_sets(tmp_path, name, pairs):
    write(tmp_path / "own", "de", pairs)
    write(tmp_path / "dev", "de", [("eigen", "own"), *pairs])
    return {
        "train": f"{tmp_path}/{name}.{{pair}}",
        "valid": f"{tmp_path}/dev.{{pair}}",
        "test": f"{tmp_path}/own.{{pair}}",
    }


def test_a_source_with_another_translation_in_another_domain_stays_in_training(tmp_path):
    write(tmp_path / "A", "de", [("die Bank", "the bank"), ("die Bank", "the shore")])
    write(tmp_path / "B", "de", [("die Bank", "the bench"), ("die Bank", "the bank")])
    cut(tmp_path, {name: own_sets(tmp_path, name, plain(3)) for name in "AB"}, train=2)
    assert read(tmp_path, "train", "en") == ["the bank", "the shore", "the bench", "the bank"]


def test_own_sets_are_kept_whole_and_removed_from_training(tmp_path):
    write(tmp_path / "A", "de", plain(30))
    own = [*plain(10), ("lang " * 100, "long")]
    cut(tmp_path, {"A": own_sets(tmp_path, "A", own)}, train=20)
    assert read(tmp_path, "test", "en") == [target for _, target in own]
    assert read(tmp_path, "valid", "en") == ["own"]
    assert read(tmp_path, "train", "en") == [target for _, target in plain(20, start=10)]


def test_near_repeats_are_found_by_ngram_overlap(tmp_path):
    leaflet = "take one tablet each morning with a full glass of"
    write(tmp_path / "A", "de", [(f"{leaflet} water", f"{leaflet} a")])
    own = [(f"{leaflet} milk", f"{leaflet} b"), ("take one tablet each day or else two of them", f"{leaflet} c")]
    data = cut(tmp_path, {"A": own_sets(tmp_path, "A", own)}, train=1)
    assert data.pairs["de-en"].near_repeats("test") == (0,)


def test_domains_can_be_mixed_unequally(tmp_path):
    write(tmp_path / "A", "de", plain(100))
    write(tmp_path / "B", "de", plain(100, start=100))
    cut(tmp_path, "AB", train={"A": 10, "B": 70}, valid=5, test=5)
    assert [len(read(tmp_path, "train", "en", domain=name)) for name in "AB"] == [10, 70]


def test_the_same_inputs_give_the_same_bytes_in_any_process(tmp_path):
    study = write_study(tmp_path, pairs=["qaa-en", "qab-en"])
    digests = set()
    for seed in "12":
        done = tagbench_command("prepare", study, "--out", tmp_path / seed, env=os.environ | {"PYTHONHASHSEED": seed})
        assert "Near-repeats" in done.stdout
        files = sorted((tmp_path / seed).glob("data/*/*.*"))
        digests.add(hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16])
    assert digests == {"b48e9e575584565e"}  # If this changes, so must `slices.VERSION` or `cell_encoding.VERSION`.


def test_a_second_prepare_cuts_nothing_but_a_changed_corpus_is_noticed(tmp_path, monkeypatch):
    study = small_study(tmp_path)
    first = prepare(study, tmp_path / "out")
    monkeypatch.setattr(cutting, "cut_slices", lambda *_: 1 / 0)
    assert prepare(study, tmp_path / "out") == first
    corpus = tmp_path / "Law.qaa-en.en"
    corpus.write_text(corpus.read_text().replace("judge", "jurist"))
    with pytest.raises(ZeroDivisionError):
        prepare(study, tmp_path / "out")


def test_the_tagged_corpus_is_the_clean_one_with_a_tag_in_front(tmp_path):
    prepare(small_study(tmp_path), tmp_path / "out")
    clean, tagged = (lines(tmp_path / f"out/data/qaa-en/{variant}/test.qaa") for variant in ("clean", "tagged"))
    tags = [f"@{domain}@" for domain in ("Finance", "Law", "Medicine") for _ in range(8)]
    assert tagged == [f"{tag} {line}" for tag, line in zip(tags, clean, strict=True)]


def test_someone_elses_files_are_never_replaced(tmp_path):
    (tmp_path / "out/data").mkdir(parents=True)
    with pytest.raises(UsageError, match="data is in the way"):
        prepare(small_study(tmp_path), tmp_path / "out")


@needs_shared
def test_on_real_emea_a_random_split_leaks_and_ours_does_not(tmp_path):
    data = cut(tmp_path, {"E": f"{SHARED}/corpora/de-en/EMEA-docs-tok.de-en"}, train=3000, valid=300, test=300)
    emea = data.pairs["de-en"].domains["E"]
    assert emea.by_document
    assert emea.random_leak > 0.4
    assert emea.texts["test"].leak == emea.texts["valid"].leak == 0
