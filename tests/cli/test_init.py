import gzip
import json

import pytest

import tagbench
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.cli.init.recipe import keep_weights_text, recipe_text
from tagbench.common.lines import as_bytes

PAIRS = list(sentence_pairs("Law", "qaa", 1200))


def write_tsv(path, pairs):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(as_bytes(map("\t".join, pairs)))


def test_the_study_that_init_writes_can_be_prepared_whatever_the_files_are_called(tmp_path):
    folder = tmp_path / "my: #corpora"
    write_tsv(folder / "all.de-en.tsv", PAIRS[:300])
    write_tsv(folder / "no $pair 'x'.tsv", PAIRS[300:600])
    write_tsv(folder / "NO.tsv", PAIRS[600:900])
    for code, side in zip(("de", "en"), zip(*PAIRS[900:], strict=True), strict=True):
        (folder / f"no.{code}.gz").write_bytes(gzip.compress(as_bytes(side)))
    for other in ("notes.txt", "mono.en", "no.cs-en.cs", "no.cs-en.en", "no.cs-en.tsv"):
        (folder / other).write_text("not a corpus of this pair")
    sizes = tagbench.init([folder], tmp_path / "studies/first.yaml", "de-en")
    study = tagbench.load_study(tmp_path / "studies/first.yaml")
    assert list(study.domains) == list(sizes) == ["NO", "all2", "no_pair_x_", "no2"]
    trained = tagbench.prepare(study, tmp_path / "out").pairs["de-en"].sizes("train")
    left = 300 - 12 - 60 - 30  # By validation, test and the reserve, each of which may use up 2% more.
    assert all(left - 18 <= size <= left for size in trained.values())


def test_each_domain_trains_on_as_much_as_it_has(tmp_path):
    write_tsv(tmp_path / "Small.tsv", PAIRS[:200])
    write_tsv(tmp_path / "Large.tsv", PAIRS[200:])
    data = tagbench.prepare(started(tmp_path, [tmp_path]), tmp_path / "out").pairs["de-en"]
    small, large = (data.sizes("train")[name] for name in ("Small", "Large"))
    assert 0.6 * 200 <= small <= 0.66 * 200 and 0.6 * 1000 <= large <= 0.66 * 1000


@pytest.mark.parametrize(
    ("name", "size", "pair", "message"),
    [
        ("a.tsv", 300, None, "say which languages with --pair"),
        ("a.tsv", 300, "german", "--pair: german is not source-target"),
        ("a.tsv", 20, "de-en", "has 20 usable and distinct de-en pairs"),
        ("a.md", 300, "de-en", "there is no de-en corpus in"),
        ("study.yaml", 1, "de-en", "is there already"),
    ],
)
def test_init_says_what_it_lacks_and_overwrites_nothing(tmp_path, name, size, pair, message):
    write_tsv(tmp_path / name, PAIRS[:size])
    with pytest.raises(tagbench.UsageError, match=message):
        tagbench.init([tmp_path], tmp_path / "study.yaml", pair)
    assert [(path.name, path.read_bytes().count(b"\n")) for path in tmp_path.iterdir()] == [(name, size)]


def write_corpus(path, pairs):
    """In the format that the name says, or else as a Moses pair."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".tsv", ".txt"):
        write_tsv(path, pairs)
    elif path.suffix == ".csv":
        path.write_bytes(as_bytes(["de;en", *map(";".join, pairs)]))
    elif path.suffix in (".json", ".jsonl"):
        path.write_bytes(as_bytes(json.dumps({"translation": {"de": de, "en": en}}) for de, en in pairs))
    else:
        for code, side in zip(("de", "en"), zip(*pairs, strict=True), strict=True):
            path.with_name(f"{path.name}.{code}").write_bytes(as_bytes(side))


def write_splits(folder, layout, domains=("EMEA", "Law")):
    for number, domain in enumerate(domains):
        pairs = PAIRS[400 * number :]
        for name, part in zip(layout, (pairs[:300], pairs[300:307], pairs[310:319]), strict=True):
            write_corpus(folder / name.format(domain), part)


def started(tmp_path, paths, pair="de-en"):
    tagbench.init(paths, tmp_path / "study.yaml", pair)
    return tagbench.load_study(tmp_path / "study.yaml")


LAYOUTS = [
    ("{}/train", "{}/dev", "{}/test"),
    ("{}/train.de-en", "{}/valid.de-en", "{}/test.de-en"),
    ("{}/train.tsv", "{}/val.tsv", "{}/test.tsv"),
    ("{}/train.jsonl", "{}/validation.jsonl", "{}/test.jsonl"),
    ("{}/de-en/train-00000-of-00001.json", "{}/de-en/validation-00000-of-00001.json", "{}/de-en/test.json"),
    ("{}/corpus", "{}/newsdev2013", "{}/newstest2014"),
    ("{}/train.tok", "{}/dev.tok", "{}/test.tok"),
    ("{}.train", "{}.dev", "{}.test"),
    ("{}.csv", "{}_dev.csv", "{}_test.csv"),
    ("train/{}", "dev/{}", "test/{}"),
    ("{}/train", "{}/dev", "{}/eval"),
    ("{}/train", "{}/eval", "{}/test"),
    ("{}/train", "{}/tune", "{}/test"),
    ("de-en/{}/train", "de-en/{}/dev", "de-en/{}/test"),
    ("en-de/{}/corpus.train.csv", "en-de/{}/corpus.dev.csv", "en-de/{}/corpus.test.csv"),
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout[0])
def test_train_dev_and_test_files_make_one_domain_with_its_own_held_out_sets(tmp_path, layout):
    write_splits(tmp_path / "data", layout)
    study = started(tmp_path, [tmp_path / "data"])
    places = {name: (corpus.train, corpus.valid, corpus.test) for name, corpus in study.domains.items()}
    assert places == {d: tuple(str(tmp_path / "data" / name.format(d)) for name in layout) for d in ("EMEA", "Law")}


@pytest.mark.parametrize("given", ["data/EMEA", "data/EMEA/*"])
def test_one_folder_of_splits_is_one_domain_that_can_be_prepared(tmp_path, given):
    write_splits(tmp_path / "data", LAYOUTS[0])
    data = tagbench.prepare(started(tmp_path, sorted(tmp_path.glob(given))), tmp_path / "out").pairs["de-en"]
    assert [data.sizes(split) for split in ("train", "valid", "test")] == [{"EMEA": 300}, {"EMEA": 7}, {"EMEA": 9}]


def test_a_file_that_is_named_alone_is_a_domain_whatever_its_name(tmp_path):
    write_corpus(tmp_path / "test.tsv", PAIRS[:200])
    assert list(started(tmp_path, [tmp_path / "test.tsv"]).domains) == ["test"]


def test_a_corpus_beside_train_is_a_domain_if_it_is_named(tmp_path):
    paths = [tmp_path / "EMEA/train.tsv", tmp_path / "EMEA/Law.tsv"]
    for path in paths:
        write_corpus(path, PAIRS[:200])
    assert list(started(tmp_path, paths).domains) == ["EMEA", "Law"]


def test_of_folders_for_several_pairs_only_that_of_the_pair_is_used(tmp_path):
    for pair in ("de-en", "en-de", "cs-en"):
        write_splits(tmp_path / "data" / pair, LAYOUTS[0], ["EMEA"])
    domains = started(tmp_path, [tmp_path / "data"], "en-de").domains
    assert {name: corpus.train for name, corpus in domains.items()} == {"EMEA": str(tmp_path / "data/en-de/EMEA/train")}


def test_the_pair_is_guessed_from_the_files_of_subfolders(tmp_path):
    write_splits(tmp_path / "data", LAYOUTS[1])
    assert started(tmp_path, [tmp_path / "data"], pair=None).pairs == ("de-en",)


def test_every_format_is_found_and_other_files_are_left_alone(tmp_path):
    folder = tmp_path / "data"
    for name in ("A.csv", "B.json", "Blood-test.tsv", "C.jsonl", "D.txt", "old/A.tsv"):
        write_corpus(folder / name, PAIRS[:200])
    write_splits(folder, LAYOUTS[0], ["EMEA"])
    others = {"notes.txt": "one\ttab\n" + "Notes\n" * 30, "info.json": '{"a": 1}', "x.csv": "en,fr\n" + "a,b\n" * 30}
    for name, text in others.items():
        (folder / name).write_text(text)
    assert list(started(tmp_path, [folder]).domains) == ["A", "B", "Blood-test", "C", "D", "EMEA"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train", "test2016", "test2017"], "could each be the test set"),
        (["train", "dev", "eval", "test"], "could each be the valid set"),
        (["train", "blind"], "may be a held-out set or another domain"),
        (["dev", "test"], "no training corpus"),
        (["Law", "Blood-test", "Software-dev"], "no training corpus"),
    ],
)
def test_a_held_out_set_never_becomes_a_domain(tmp_path, names, message):
    for name in names:
        write_corpus(tmp_path / "EMEA" / name, PAIRS[:200])
    with pytest.raises(tagbench.UsageError, match=message):
        started(tmp_path, [tmp_path / "EMEA"])


@pytest.mark.parametrize("name", ["Law", "Law.de-en", "Law.en-de", "Law.v2.de"])
def test_a_moses_pair_may_be_named_by_its_prefix(tmp_path, name):
    for code, side in zip(("de", "en"), zip(*sentence_pairs("Law", "qaa", 200), strict=True), strict=True):
        (tmp_path / f"{name}.{code}").write_bytes(as_bytes(side))
    tagbench.init([tmp_path / name], tmp_path / "study.yaml", pair="de-en")
    tagbench.prepare(tagbench.load_study(tmp_path / "study.yaml"), tmp_path / "out")
    assert list(tmp_path.glob("out/data/de-en/train.Law*.de"))


@pytest.mark.parametrize(("pairs", "line"), [(49_999, ""), (50_000, "keep_weights: chosen")])
def test_the_large_recipe_keeps_just_the_chosen_weights(pairs, line):
    assert keep_weights_text(recipe_text(pairs), pairs).partition("#")[0].strip() == line
