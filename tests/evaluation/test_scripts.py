"""Languages that are not cut at their spaces."""

import pytest
import sacrebleu

import tagbench
from tagbench.evaluation.metrics.languages import stopwords, tokenization
from tagbench.evaluation.metrics.names import TEST_METRICS
from tagbench.evaluation.scorer import Scorer

# A reference, and an output with one word changed.
CHINESE = ("我每个星期天都喜欢在图书馆看书。", "我每个星期六都喜欢在图书馆看书。")
JAPANESE = ("私は毎週日曜日に図書館で本を読みます。", "私は毎週土曜日に図書館で本を読みます。")
KOREAN = ("나는 일요일마다 도서관에서 책을 읽는다.", "나는 토요일마다 도서관에서 책을 읽는다.")
THAI = ("แมวของเรานอนอยู่บนโต๊ะในห้องครัว", "หมาของเรานอนอยู่บนโต๊ะในห้องครัว")
ENGLISH = ("I read in the library on Sundays.", "I read in the library on Saturdays.")
WITHOUT_A_TOKENIZER = {
    "th": THAI,
    "tha_Thai": THAI,
    "lo": ("ຂ້ອຍມັກອ່ານປຶ້ມຢູ່ຫໍສະໝຸດທຸກມື້", "ເຈົ້າມັກອ່ານປຶ້ມຢູ່ຫໍສະໝຸດທຸກມື້"),
    "khm": ("ខ្ញុំចូលចិត្តអានសៀវភៅនៅបណ្ណាល័យ", "គាត់ចូលចិត្តអានសៀវភៅនៅបណ្ណាល័យ"),
    "Burmese": ("ငါစာကြည့်တိုက်မှာစာအုပ်ဖတ်တယ်", "သူစာကြည့်တိုက်မှာစာအုပ်ဖတ်တယ်"),
    "bo": ("ང་དཔེ་མཛོད་ཁང་ལ་དེབ་ཀློག་གི་ཡོད།", "ཁོ་དཔེ་མཛོད་ཁང་ལ་དེབ་ཀློག་གི་ཡོད།"),
}


def scores(texts, language):
    reference, hypothesis = texts
    scorer = Scorer([reference], language, TEST_METRICS)
    return scorer.scores(scorer.statistics([hypothesis]))


@pytest.fixture
def score_files(tmp_path):
    def score_files(texts, language, lines=1):
        for name, line in zip(("ref", "hyp"), texts, strict=True):
            (tmp_path / name).write_text(f"{line}\n" * lines)
        return tagbench.score(tmp_path / "ref", [tmp_path / "hyp"], language, metrics=["bleu", "ter"])

    return score_files


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("zh", "zh zho cmn chi zh_Hans zh-TW cmn_Hant yue Cantonese wuu lzh"),
        ("ja", "ja jpn jpn_Jpan JA Japanese"),
        ("ko-mecab", "ko kor kor_Hang ko_KR"),
        ("char", "th lao km my bod dz shn"),
        (None, "en deu ru hi vi qaa zh_Latn"),
    ],
)
def test_every_spelling_of_a_language_has_its_tokenization(name, codes):
    assert {tokenization(code) for code in codes.split()} == {name}


@pytest.mark.parametrize(
    ("language", "texts", "tokenizer"), [("cmn", CHINESE, "zh"), ("yue", CHINESE, "zh"), ("jpn_Jpan", JAPANESE, "char")]
)
def test_chinese_and_japanese_get_sacrebleus_tokenizer_and_asian_ter(language, texts, tokenizer):
    reference, hypothesis = texts
    ours = scores(texts, language)
    assert ours["bleu"] == sacrebleu.corpus_bleu([hypothesis], [[reference]], tokenize=tokenizer).score
    assert ours["ter"] == sacrebleu.corpus_ter([hypothesis], [[reference]], normalized=True, asian_support=True).score
    assert ours["ter"] < 10


@pytest.mark.parametrize("language", WITHOUT_A_TOKENIZER)
def test_other_unspaced_scripts_are_scored_on_characters(language):
    reference, hypothesis = texts = WITHOUT_A_TOKENIZER[language]
    ours = scores(texts, language)
    assert ours["bleu"] == sacrebleu.corpus_bleu([hypothesis], [[reference]], tokenize="char").score
    assert ours["ter"] == sacrebleu.corpus_ter([" ".join(hypothesis)], [[" ".join(reference)]]).score
    assert all(75 < ours[name] < 100 for name in ("bleu", "rouge1", "rouge2", "rougeL"))


def test_signatures_say_how_the_text_was_cut():
    assert all(
        "tok:char" in signature for signature in Scorer(["ก"], "th", ["bleu", "ter", "rouge1"]).signatures.values()
    )
    assert "norm:yes|punct:yes|asian:yes" in Scorer(["书"], "zho", ["ter"]).signatures["ter"]


def test_lemmas_and_stopwords_are_found_under_either_code_of_a_language():
    assert stopwords("deu", None) == stopwords("de", None)
    for language in ("deu", "tl"):
        Scorer(["a"], language, ["content1"], stopwords(language, None))


@pytest.mark.parametrize("language", ["xx", "chinees", "bleu", ""])
def test_a_code_that_names_no_language_is_refused(score_files, language):
    with pytest.raises(tagbench.UsageError, match="names no known language"):
        score_files(ENGLISH, language)


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (CHINESE, "en"),
        (CHINESE, "en-zh"),
        (CHINESE, "ja"),
        (JAPANESE, "zh"),
        (KOREAN, "en"),
        (THAI, "qaa"),
        (ENGLISH, "zh"),
    ],
)
def test_a_language_that_contradicts_the_references_is_refused(score_files, texts, language):
    with pytest.raises(tagbench.UsageError, match=r"ref is written in .* give the language of the references"):
        score_files(texts, language, lines=20)


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (["在 Microsoft Windows Explorer 中打开 Downloads"] * 2, "zh"),
        (["The sign 山 means mountain in Chinese."] * 2, "en"),
        (["東京都知事選挙"] * 2, "ja"),
        (["wo xihuan kan shu"] * 2, "zh_Latn"),
        (ENGLISH, "qaa"),
        (THAI, "abc_Thai"),
    ],
)
def test_mixed_text_and_rare_languages_are_scored(score_files, texts, language):
    assert score_files(texts, language).systems[0].scores["bleu"].mean > 50
