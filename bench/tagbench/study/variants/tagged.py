"""The tag in front of the source, as in `@EMEA@ Die Dosis ist 5 mg`."""

from tagbench.study.variants.variant import Variant, in_front

TAGGED = Variant(place=in_front)
