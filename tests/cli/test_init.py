import gzip

import pytest

import tagbench
from tagbench.demo.grammar import sentence_pairs
from tagbench.lines import as_bytes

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
    assert tagbench.prepare(study, tmp_path / "out").pairs["de-en"].sizes("train") == dict.fromkeys(sizes, 180)


@pytest.mark.parametrize(
    ("name", "size", "pair", "message"),
    [
        ("a.tsv", 300, None, "say which languages with --pair"),
        ("a.tsv", 300, "german", "--pair: german is not source-target"),
        ("a.tsv", 20, "de-en", "has 20 usable and distinct de-en pairs"),
        ("a.txt", 300, "de-en", "there is no de-en corpus in"),
        ("study.yaml", 1, "de-en", "is there already"),
    ],
)
def test_init_says_what_it_lacks_and_overwrites_nothing(tmp_path, name, size, pair, message):
    write_tsv(tmp_path / name, PAIRS[:size])
    with pytest.raises(tagbench.UsageError, match=message):
        tagbench.init([tmp_path], tmp_path / "study.yaml", pair)
    assert [(path.name, path.read_bytes().count(b"\n")) for path in tmp_path.iterdir()] == [(name, size)]
