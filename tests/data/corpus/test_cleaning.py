"""The length ratio, and the escapes of tokenised corpora."""

import pytest

from support import SHARED, lines, needs_shared
from tagbench import Study, prepare
from tagbench.common.lines import File, as_bytes, as_lines
from tagbench.common.progress import silent
from tagbench.data.corpus.escapes import Unescaped, even_sample, unescaped_lines
from tagbench.data.corpus.index import build_index
from tagbench.data.corpus.sources import locate
from tagbench.store.layout import Layout
from tagbench.study.schema import Slice
from tagpool.blobs import Blobs


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:04}")


def index_of(pairs):
    return build_index(((source, target, "") for source, target in pairs), Slice(train=1))


def test_a_pair_is_judged_by_the_usual_ratio_of_its_corpus_in_either_direction():
    usual = [("字" * size, "word " * size) for size in range(5, 60)]
    odd = [("字" * 60, "as short as that"), ("字字", "word " * 60), ("字" * 90, "word " * 18)]
    for pairs in (usual + odd + odd, [pair[::-1] for pair in usual + odd + odd]):
        index = index_of(pairs)
        assert index.positions.tolist() == list(range(len(usual)))
        assert (index.cleaning.length_ratio, index.cleaning.repeats) == (6, 0)


def test_repeats_do_not_set_the_usual_ratio():
    usual = [("字" * size, "word " * size) for size in range(40, 60)]
    assert index_of(usual + [("Copyright", "Copyright")] * 100).positions.tolist()[:20] == list(range(20))


@needs_shared
def test_the_length_ratio_keeps_wmt22_chinese():
    sides = (File(SHARED / "formats/wmt22" / name).lines() for name in ("zh-en.src.zh", "zh-en.ref.A.en"))
    cleaning = index_of(zip(*sides, strict=True)).cleaning
    assert cleaning.length_ratio < 0.005 * cleaning.read


def write(prefix, german, english):
    for code, side in (("de", german), ("en", english)):
        prefix.with_suffix(f".{code}").write_bytes(as_bytes(side))
    return str(prefix)


def tokenised(start, count):
    return [f"it &apos;s {word(n)} &gt; all , too ." for n in range(start, start + count)]


def raw(start, count):
    return [f"Schreibe {word(n)} &amp; mehr, bitte." for n in range(start, start + count)]


def test_escapes_are_undone_in_all_tokenised_text_and_in_no_raw_text(tmp_path):
    starts = {"train": 0, "test": 100, "synthetic": 200, "monolingual": 300}
    corpus = {key: write(tmp_path / key, raw(start, 50), tokenised(start, 50)) for key, start in starts.items()}
    sizes = {"train": 20, "valid": 5}
    study = Study(name="s", pairs="de-en", domains={"D": corpus}, slice=sizes, backtranslation="own")
    supplement = prepare(study, tmp_path / "out").pairs["de-en"].supplements["D"]
    blobs = Blobs(Layout(tmp_path / "out").blobs)
    for side, (code, kept) in enumerate({"de": " &amp; ", "en": " > all"}.items()):
        texts = [lines(path) for path in tmp_path.glob(f"out/data/de-en/*.D.{code}")]
        texts += [as_lines(blobs.read(digest)) for digest in supplement.side(side)]
        assert len(texts) >= 5
        assert all(kept in line for text in texts for line in text)


def test_an_escaped_sentence_of_a_test_set_stays_out_of_training(tmp_path):
    english = [f"it's {word(n)} > all, too." for n in range(10)]
    corpus = {
        "train": write(tmp_path / "train", raw(0, 40), tokenised(0, 40)),
        "test": write(tmp_path / "test", raw(100, 10), english),
    }
    prepare(Study(name="s", pairs="de-en", domains={"D": corpus}, slice={"train": 25, "valid": 5}), tmp_path / "out")
    assert all(line.split()[2] >= word(10) for line in lines(tmp_path / "out/data/de-en/train.D.en"))


@pytest.mark.parametrize(("start", "rest", "sign"), [(raw, tokenised, "&gt;"), (tokenised, raw, "&amp;")])
def test_the_first_lines_do_not_decide_whether_a_corpus_is_tokenised(tmp_path, start, rest, sign):
    (tmp_path / "text").write_bytes(as_bytes(start(0, 3000) + rest(0, 9000)))
    *_, last = unescaped_lines(File(tmp_path / "text"))
    assert (sign in last) == (rest is raw)


def test_a_sample_is_bounded_and_reaches_the_end():
    sample = even_sample([str(number)] for number in range(50_000))
    assert 1000 <= len(sample) <= 2000
    assert int(sample[-1][0]) > 49_900


@needs_shared
def test_opus_ecb_loses_its_escapes():
    first = next(Unescaped(locate(str(SHARED / "formats/moses/ECB.{pair}"), "cs-en", silent)).rows())
    assert all("Home > The" in side for side in first[:2])
