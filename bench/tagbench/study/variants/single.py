"""A separate model for each domain, trained from random weights on that domain alone."""

from tagbench.study.variants.variant import Variant

SINGLE = Variant(per_domain=True)
