import pytest

from tagbench.common.errors import UsageError
from tagbench.data.text import words
from tagbench.data.text.korean import read_dictionary
from tagbench.data.text.marks import join
from tagbench.data.text.sentences import split_sentences
from tagbench.data.text.words import Tokenizer, WordModel, learn_words


def cut(sentence, model):
    tokenizer = Tokenizer(model)
    return " ".join(word for chunk in tokenizer.chunks(sentence) for word in tokenizer.words(chunk))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "(￭ e ￭-￭ mail ￭) 25 ￭%"),
        ({"method": "none"}, "(e-mail) 25%"),
        ({"method": "regex", "pattern": r"[a-z-]+|\d"}, "(￭ e-mail ￭) 2 ￭5 ￭%"),
        ({"method": "regex", "pattern": r"(x)?"}, "(￭ e ￭-￭ m ￭a ￭i ￭l ￭) 2 ￭5 ￭%"),
    ],
)
def test_a_tokenizer_cuts_where_it_says(settings, expected):
    assert cut("(e-mail) 25%", WordModel(**settings)) == expected


def test_a_pattern_that_would_never_end_is_refused(monkeypatch):
    monkeypatch.setattr(words, "PATTERN_SECONDS", 0.05)
    with pytest.raises(UsageError, match="simplify it"):
        cut("a" * 60, WordModel(method="regex", pattern=r"(a|aa)+\1\d$"))


def test_kiwi_cuts_morphemes_but_keeps_the_spelling():
    assert cut("나는 밥을 먹고 공부했어요.", WordModel(method="kiwi")) == "나 ￭는 밥 ￭을 먹 ￭고 공부 ￭했 ￭어요 ￭."


def test_a_dictionary_keeps_its_words_whole(tmp_path):
    (tmp_path / "words").write_bytes("\ufeff# names\r\n먹고가요\r\n\r\n사과나무\tnng\t0.5\r\n".encode())
    dictionary = read_dictionary(tmp_path / "words")
    assert dictionary == (("먹고가요", "NNP"), ("사과나무", "NNG"))
    for method in ("kiwi", "soynlp"):
        assert cut("먹고가요는 식당", WordModel(method=method, dictionary=dictionary)) == "먹고가요 ￭는 식당"
    assert not cut("먹고가요는 식당", WordModel(method="kiwi")).startswith("먹고가요")


@pytest.mark.parametrize("line", ["사과 NNG", "사과,NNG,", '"사과";"NNG";"0,5"'])
def test_a_dictionary_may_come_from_a_spreadsheet(tmp_path, line):
    (tmp_path / "words").write_text(line)
    assert read_dictionary(tmp_path / "words") == (("사과", "NNG"),)


def test_a_dictionary_line_of_several_words_is_refused(tmp_path):
    (tmp_path / "words").write_text("사과\n사과 나무\n")
    with pytest.raises(UsageError, match="line 2: give one word"):
        read_dictionary(tmp_path / "words")


@pytest.mark.parametrize(
    ("option", "text", "repaired"),
    [
        ("spacing", "띄어쓰기없이작성된글", "띄어쓰기 없이 작성된 글"),
        ("typos", "정말 제밌게 봤어요", "정말 재밌게 봤어요"),
    ],
)
def test_repairs_are_made_only_on_request(option, text, repaired):
    assert join(cut(text, WordModel(method="kiwi")).split()) == text
    assert join(cut(text, WordModel(method="kiwi", **{option: True})).split()) == repaired


def test_soynlps_method_finds_a_word_that_no_dictionary_has():
    text = [f"뿌요뿌{ending} 좋다" for ending in ("가", "를", "는", "에게", "도")] * 3
    assert cut("뿌요뿌한테", learn_words(WordModel(method="soynlp"), text)) == "뿌요뿌 ￭한테"


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        (
            "en",
            ["She got her Ph.D. in 2001.", "Dr. Smith paid 3.5 dollars, e.g. in the U.S. today.", '"Why?" he asked.'],
        ),
        ("de_AT", ["Es gibt z. B. Äpfel und z.B. Birnen.", "Am 3. Oktober kam Dr. Müller.", "Ende."]),
        ("cs", ["Je to např. Praha.", "Přišel prof. Novák."]),
        ("ru", ["А. С. Пушкин родился в Москве.", "Он был поэтом."]),
        ("ko", ["안녕하세요.", "반갑습니다!"]),
        ("qaa", ["One.", "Two?"]),
        ("en", []),
    ],
)
def test_sentences_do_not_end_at_abbreviations(language, sentences):
    assert split_sentences("  ".join(sentences), language) == sentences
