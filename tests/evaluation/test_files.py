"""The score command on files: several references, sentence scores, and text that is not plain."""

import json
import random
import unicodedata

import pytest
import sacrebleu

import tagbench
from support import SHARED, needs_shared
from tagbench.cli.main import main
from tagbench.evaluation.metrics.names import TEST_METRICS

WORDS = ["the", "bank", "rate", "Bär", "law", "rose", "fell", "café", "in", "May", "court", "dose"]


def sentences(seed, count=60):
    draw = random.Random(seed)
    return ['{} {}, "{}" {} {} {} {}.'.format(*draw.choices(WORDS, k=7)) for _ in range(count)]


def spoilt(lines, rate, seed=0):
    draw = random.Random(seed)
    return [" ".join(word for word in line.split() if draw.random() > rate) for line in lines]


def tokenised(lines):
    return [line.replace(",", " ,").replace(".", " .") for line in lines]


def escaped(lines):
    return [line.replace('"', "&quot;") for line in lines]


def decomposed(lines):
    return [unicodedata.normalize("NFD", line) for line in lines]


REFERENCES = sentences(1)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return name

    return write


@pytest.fixture
def command(capsys):
    def command(*arguments):
        assert main(["score", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    return command


@pytest.fixture
def two_systems(write):
    """The files of a weak and a strong system of three seeds, each in the form given."""

    def two_systems(weak=list, strong=list):
        files = [write(f"weak{n}", weak(spoilt(REFERENCES, 0.4, n))) for n in range(3)]
        return files + [write(f"strong{n}", strong(spoilt(REFERENCES, 0.05, n))) for n in range(3)]

    return two_systems


@pytest.mark.parametrize("processes", [1, 2])
def test_several_references_give_sacrebleus_scores(write, monkeypatch, processes):
    monkeypatch.setattr("tagbench.evaluation.files.LINES_FOR_A_PROCESS", 10)
    references = [spoilt(REFERENCES, 0.2, seed) for seed in (1, 2)]
    references[0][-1] = ""
    output = spoilt(REFERENCES, 0.2, 3)
    files = [write("a", references[0]), write("b", references[1])]
    board = tagbench.score(files, [write("out", output)], "en", metrics=TEST_METRICS, processes=processes)
    for name, metric in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF(), "ter": sacrebleu.TER()}.items():
        assert board.systems[0].scores[name].mean == pytest.approx(metric.corpus_score(output, references).score)
        assert board.signatures[name] == str(metric.get_signature())


def test_repeating_ref_lets_every_metric_match_either_reference(write, command):
    other = sentences(2)
    files = ["--ref", write("a", REFERENCES), "--ref", write("b", other), "--lang", "en"]
    output = write("out", REFERENCES[:30] + other[30:])
    board = json.loads(command(*files, "--hyp", output, "--metrics", *TEST_METRICS, "contentL", "--json"))
    scores = {name: round(score["mean"], 6) for name, score in board["systems"][0]["scores"].items()}
    assert scores == dict.fromkeys([*TEST_METRICS, "contentL"], 100) | {"ter": 0}
    assert all("nrefs:2" in signature for signature in board["signatures"].values())


def test_references_of_unequal_length_are_refused(write):
    with pytest.raises(tagbench.UsageError, match="b has 10 lines but a has 60"):
        tagbench.score([write("a", REFERENCES), write("b", REFERENCES[:10])], ["a"], "en")


@needs_shared
@pytest.mark.parametrize(
    ("pair", "names", "language", "bleu"), [("de-en", "AB", "en", 49.74), ("en-zh", "A", "zho", 49.10)]
)
def test_online_b_gets_the_bleu_that_wmt22_published(pair, names, language, bleu):
    folder, target = SHARED / "formats/wmt22", pair[3:]
    references = [folder / f"{pair}.ref.{name}.{target}" for name in names]
    board = tagbench.score(references, [folder / f"{pair}.hyp.Online-B.{target}"], language, metrics=["bleu"])
    assert round(board.systems[0].scores["bleu"].mean, 2) == bleu
    assert not any(form.marks for form in board.forms.values())


def test_text_is_not_normalised_where_sacrebleu_would_not(write):
    output = [line.replace(" ", "\u00a0 ") for line in decomposed(REFERENCES)]
    board = tagbench.score(write("ref", REFERENCES), [write("out", output)], "en", metrics=["bleu", "chrf"])
    assert board.systems[0].scores["bleu"].mean == pytest.approx(sacrebleu.corpus_bleu(output, [REFERENCES]).score)
    assert board.systems[0].scores["chrf"].mean == pytest.approx(sacrebleu.corpus_chrf(output, [REFERENCES]).score)


@pytest.mark.parametrize(
    ("first", "second", "means", "scale"),
    [
        ([0.8] * 4, [0.8, 0.8, 0.8, 1.6], [80, 100], "x100"),
        ([-0.5] * 4, [0.5, 0.5, -2, 0.6], [-50, -10], "x100"),
        ([80] * 4, [80, 80, 80, 0], [80, 60], "x1"),
        ([0] * 4, [80] * 4, [0, 80], "x1"),
        ([1, 1, 3, 3], [1, 3, 5, 7], [2, 4], "x1"),
        ([0, 0, 0, -8], [0, 0, -1, -7], [-2, -2], "x1"),
    ],
)
def test_sentence_scores_have_one_scale_that_no_single_value_decides(write, command, first, second, means, scale):
    text = write("text", REFERENCES[:4])
    arguments = ["--ref", text, "--hyp", text, text, "--lang", "en", "--metrics", "bleu"]
    arguments += ["--sentence-scores", write("first", first), write("second", second)]
    board = json.loads(command(*arguments, "--json"))
    assert [system["scores"]["learned"]["mean"] for system in board["systems"]] == pytest.approx(means)
    assert board["signatures"]["learned"] == f"mean|scale:{scale}"
    assert f"learned: mean|scale:{scale}\n" in command(*arguments)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 20])
def test_one_sentence_score_never_turns_one_scale_into_the_other(write, size):
    text, scales = write("text", REFERENCES[:size]), []
    for large in range(size + 1):
        scores = write("scores", [2.5] * large + [0.6] * (size - large))
        try:
            scales.append(
                tagbench.score(text, [text], "en", metrics=[], sentence_scores=[scores]).signatures["learned"]
            )
        except tagbench.UsageError as error:
            assert "multiply them all by 100" in str(error)
            scales.append("refused")
    assert list(dict.fromkeys(scales)) == ["mean|scale:x100", "refused", "mean|scale:x1"]


def test_sentence_scores_on_two_scales_are_refused(write):
    text, scores = write("text", REFERENCES), [write("a", [0.8] * 60), write("b", [80] * 60)]
    with pytest.raises(tagbench.UsageError, match=r"a holds fractions .* b holds points"):
        tagbench.score(text, [text, text], "en", sentence_scores=scores)


@pytest.mark.parametrize("form", [tokenised, escaped, decomposed])
def test_a_system_in_another_form_is_marked_and_gets_no_verdict(write, command, two_systems, form):
    arguments = ["--ref", write("ref", REFERENCES), "--lang", "en", "--seeds", 3, "--metrics", "bleu"]
    arguments += ["--hyp", *two_systems(strong=form)]
    printed, mark = command(*arguments), form.__name__
    assert "weak0 weak1 weak2\n" in printed and f"strong0 ({mark}) strong1 ({mark})" in printed
    assert f"no verdict on strong0, because strong0 is {mark} and weak0 is not" in printed
    board = json.loads(command(*arguments, "--json"))
    assert list(board) == ["systems", "signatures"]
    assert list(board["systems"][1]) == ["files", "scores", "effects", "verdict"]
    assert board["systems"][1]["verdict"] == "no verdict"
    assert board["signatures"]["bleu"].endswith(f"|{mark}:hyp4,hyp5,hyp6")


def test_tokenised_references_are_marked_and_judge_only_tokenised_outputs(write, command, two_systems):
    arguments = ["--ref", write("ref", tokenised(REFERENCES)), "--lang", "en", "--seeds", 3, "--metrics"]
    alike = command(*arguments, "ter", "--hyp", *two_systems(tokenised, tokenised))
    assert alike.startswith("References: ref (tokenised)\n") and "  helps\n" in alike
    assert "because ref is tokenised and strong0 is not" in command(*arguments, "ter", "--hyp", *two_systems())
    assert "  helps\n" in command(*arguments, "chrf", "--hyp", *two_systems())


@pytest.mark.parametrize("metric", ["bleu", "ter"])
def test_systems_that_learnt_nothing_get_no_verdict_unless_the_other_did(write, command, two_systems, metric):
    nothing = [write("nothing", ["of of of"] * 60)] * 3
    arguments = ["--ref", write("ref", REFERENCES), "--lang", "en", "--seeds", 3, "--metrics", metric, "--hyp"]
    printed = command(*arguments, *nothing, *nothing)
    assert "  no verdict\n" in printed and "because the models learnt nothing" in printed
    assert "  hurts\n" in command(*arguments, *two_systems()[3:], *nothing)
