import pytest

from support import SHARED, needs_shared
from tagbench.common.lines import File
from tagbench.common.tokenised import is_tokenised, unescape

TOKENISED = {
    "Moses": ["The bank , it said , is &quot; sound &quot; .", "Dr. Smith 's rate is 1,000.5 .", "Why ?"],
    "menus": ["You are here : Start &gt; Rates &gt; Archive", "Rates", "Contact"],
    "French": ["Bonjour , dit-il .", "Pourquoi ?"],
    "Chinese": ["法官 撰写 合同 。", "医生 修改 了 这 本 书 。"],
    "Japanese": ["私 は 図書館 で 本 を 読み ます 。"],
    "Thai": ["ฉัน ชอบ อ่าน หนังสือ ที่ ห้อง สมุด ทุก วัน"],
}
RAW = {
    "nothing": [],
    "blank": ["", ""],
    "no punctuation": ["the bank is sound"],
    "one slip": ["The bank , it said, is sound.", "Rates rose.", "Well ..."],
    "one slip among headings": ["Rates , old", *["Rates"] * 50],
    "escaped": ["Write to R&amp;D, or use &lt;b&gt;.", "Rates rose."],
    "French": ["Il a dit : « Bonjour ! »", "Pourquoi ? Je ne sais pas ; demain, peut-être."],
    "French questions": ["Pourquoi ?", "Attention : danger !"],
    "Chinese": ["法官撰写合同。", "医生用 Word 修改了 3 本书。"],
    "Chinese subtitles": ["你好吗 我很好", "我们明天再去图书馆吧 好不好"],
    "Thai": ["ฉันชอบอ่านหนังสือที่ห้องสมุด แต่วันนี้ฝนตกหนัก"],
    "English that quotes Chinese": ["The signs 山 川 mean mountain and river, as any child there will tell you."],
}


@pytest.mark.parametrize("kind", TOKENISED)
def test_tokenised_text_is_recognised_with_and_without_its_escapes(kind):
    assert is_tokenised(TOKENISED[kind])
    assert is_tokenised([unescape(line) for line in TOKENISED[kind]])


@pytest.mark.parametrize("kind", RAW)
def test_raw_text_is_not_tokenised(kind):
    assert not is_tokenised(RAW[kind])


@pytest.mark.parametrize(
    ("escaped", "plain"),
    [
        ("&lt; &gt; &amp; &quot; &apos;s &#124; &#91; &#93; &#x2014;", "< > & \" 's | [ ] —"),
        ("R & amp ; D & gt; & # 91 ;", "R & D > ["),
        ("&amp;gt;", "&gt;"),
        ("AT&T; & kde; ?a=1&copy=2 &ltd", "AT&T; & kde; ?a=1&copy=2 &ltd"),
        ("a&#10;b&#1;", "a b&#1;"),
    ],
)
def test_escapes_are_undone_once_and_nothing_else_changes(escaped, plain):
    assert unescape(escaped) == plain


@needs_shared
def test_of_the_real_corpora_exactly_the_tokenised_ones_are_recognised():
    paths = [*SHARED.glob("corpora/*/**/*.*"), *SHARED.glob("formats/moses/*"), *SHARED.glob("formats/wmt22/*")]
    for path in paths:
        if path.suffix not in {".docs", ".ids"}:
            expected = path.name.startswith(("ECB.", "EMEA-docs-tok.", "Europarl.cs-en."))
            assert is_tokenised(list(File(path).lines())) == expected, path.name
