import pytest

from tagbench.common.languages import base_language, is_language, labels_of, script_of
from tagbench.study.schema import read_pair


@pytest.mark.parametrize(
    ("base", "spellings"),
    [
        ("de", ["de", "deu", "ger", "DE", "de_AT", "deu-DE", "German", "german (Germany)", "Austrian German"]),
        ("zh", ["zho", "cmn", "chi", "zh_Hans", "cmn_Hant", "Chinese (Simplified)"]),
        ("ja", ["jpn", "jpn_Jpan", "Japanese"]),
        ("he", ["iw", "heb"]),
        ("qaa", ["qaa", "QAA", "qaa_Latn"]),
        ("xx", ["XX"]),
    ],
)
def test_every_spelling_of_a_language_has_one_base(base, spellings):
    assert {base_language(spelling) for spelling in spellings} == {base}


def test_the_script_is_the_stated_one_or_else_the_likely_one():
    scripts = {"de": "Latn", "zho": "Hans", "zh_TW": "Hant", "cmn_Hant": "Hant", "ja": "Jpan", "tha": "Thai"}
    scripts |= {"sr": "Cyrl", "sr-latn": "Latn", "Chinese (Traditional)": "Hant", "qaa": ""}
    assert {code: script_of(code) for code in scripts} == scripts


def test_a_word_that_only_starts_like_a_language_is_none():
    assert not any(map(is_language, ["txt", "en_notes", "en_note", "de-en", "German shepherd", ""]))


@pytest.mark.parametrize(
    ("code", "other", "labels", "closest"),
    [
        ("en", "de", ["de", "en-GB", "en"], ["en"]),
        ("en", "de", ["en-GB", "en-US"], ["en-GB", "en-US"]),
        ("en", "de", ["Deutsch", "Englisch"], ["Englisch"]),
        ("pt_BR", "en", ["pt-PT", "pt", "por-BR"], ["por-BR"]),
        ("pt_BR", "en", ["pt-PT", "pt"], ["pt"]),
        ("pt_BR", "en", ["pt-PT"], []),
        ("pt_BR", "pt", ["pt"], []),
        ("zh_Hant", "en", ["zh-CN", "zh-TW"], ["zh-TW"]),
        ("qaa", "en", ["QAA", "qab"], ["QAA"]),
    ],
)
def test_a_language_takes_the_closest_label_and_never_that_of_another_region(code, other, labels, closest):
    assert [labels[position] for position in labels_of(code, labels, other)] == closest


@pytest.mark.parametrize(
    ("written", "pair"),
    [
        ("EN-DE", "en-de"),
        ("eng-deu", "eng-deu"),
        ("en_US-de", "en_US-de"),
        ("zho_Hans-eng_Latn", "zho_Hans-eng_Latn"),
        ("English-German", "en-de"),
        ("English (US)-German", "en_US-de"),
        ("pt-BR-en", "pt_BR-en"),
        ("en-US-zh-Hant", "en_US-zh_Hant"),
    ],
)
def test_a_pair_in_codes_keeps_its_spelling_and_names_become_codes(written, pair):
    assert read_pair(written) == pair


@pytest.mark.parametrize("written", ["German", "de-de", "de-en-fr", "German-deu", "Elvish-English"])
def test_what_is_not_two_languages_is_no_pair(written):
    with pytest.raises(ValueError, match="not source-target"):
        read_pair(written)
