"""Terms and highlighting in scripts without spaces between words."""

import lxml.html
import pytest
from markdown_it import MarkdownIt

from tagbench.report.document import Document, Example, Examples, Section
from tagbench.report.formats.files import render
from tagbench.report.words import highlighted, terms_of


@pytest.mark.parametrize("name", ["index.html", "report.md"])
@pytest.mark.parametrize(
    ("text", "other", "marked"),
    [
        ("医生用 Word 改书。再见", "医生用 Excel 改书、再见", ["Word", "。"]),
        ("แมวกินน้ำ ที่บ้าน", "แมวกินน้ำ ทีบ้าน", ["ที่"]),
    ],
)
def test_only_the_changed_characters_are_highlighted_and_no_space_is_added(name, text, other, marked):
    example = Example("e", {"tagged": highlighted(text, other, is_unspaced=True)}, separator="")
    written = render(Document("d", [Section("s", [Examples("c", [example])])]))[name].decode()
    page = lxml.html.fromstring(MarkdownIt().render(written) if name.endswith(".md") else written)
    assert [each.text_content() for each in page.xpath("//mark | //strong")] == marked
    assert text in page.text_content()


@pytest.mark.parametrize(
    ("language", "text", "terms"),
    [
        ("zho", "央行加息。用 PDF", ["央行", "行加", "加息", "pdf"]),
        ("ja", "データ", ["デー", "ータ"]),
        ("th", "ห้องสมุด", ["ห้องส", "องสมุ", "งสมุด"]),
        ("hi", "हिन्दी भाषा", ["हिन्दी", "भाषा"]),
    ],
)
def test_terms_are_character_ngrams_where_the_script_marks_no_words(language, text, terms):
    assert terms_of(language, as_lemmas=False)(text) == terms
