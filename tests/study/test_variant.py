import pytest

from tagbench.study.variants import VARIANTS, Variant


@pytest.mark.parametrize(
    ("variant", "ends"),
    [
        (VARIANTS["clean"], ()),
        (VARIANTS["target"], ()),
        (VARIANTS["tagged"], ("first",)),
        (VARIANTS["suffix"], ("last",)),
        (Variant(place=lambda tokens, tag: [tag, *tokens, tag]), ("first", "last")),
        (Variant(place=lambda tokens, tag: [tag, tag, *tokens]), ()),
        (Variant(place=lambda tokens, tag: [*tokens[:20], tag, *tokens[20:]]), ()),
    ],
)
def test_a_variant_knows_whether_its_tags_are_only_at_the_ends_of_the_source(variant, ends):
    assert variant.tag_ends == ends


def test_a_sentence_of_unknown_domain_gets_no_tag():
    sentences, tags = [["a"], ["b"]], ["@Law@", None]
    assert VARIANTS["suffix"].source_words(sentences, tags) == [["a", "@Law@"], ["b"]]
    assert VARIANTS["suffix"].target_words(sentences, tags) == sentences
    assert VARIANTS["target"].target_words(sentences, tags) == [["@Law@", "a"], ["b"]]


@pytest.mark.parametrize("other", [{"channel": "feature"}, {"per_domain": True}, {"parent": "clean"}])
def test_a_variant_whose_tags_would_not_all_reach_the_model_is_refused(other):
    with pytest.raises(ValueError, match="a variant"):
        Variant(place=VARIANTS["tagged"].place, **other)
