"""No tags, and one model for all domains: the baseline."""

from tagbench.study.variants.variant import Variant

CLEAN = Variant()
