"""The variants: the ways of telling a model a sentence's domain, and the models that they are compared with.

Each has a module here, and a line in `registry.py`.
"""

from tagbench.study.variants.registry import VARIANTS, corpus_of
from tagbench.study.variants.variant import BASELINE, PLACEBO, SYNTHETIC, Channel, Tags, Variant, tag

__all__ = ["BASELINE", "PLACEBO", "SYNTHETIC", "VARIANTS", "Channel", "Tags", "Variant", "corpus_of", "tag"]
