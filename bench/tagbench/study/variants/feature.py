"""The domain as a word feature, whose embedding is added to that of every source token (Kobus et al. 2017)."""

from tagbench.study.variants.variant import Variant

FEATURE = Variant(channel="feature")
