"""A control: tags in front of the source, but given to the sentences at random, so that they tell nothing."""

from tagbench.study.variants.variant import Variant, in_front

SHUFFLED = Variant(place=in_front, shuffled=True)
