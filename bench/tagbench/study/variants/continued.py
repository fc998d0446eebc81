"""The clean model, trained further on all domains for as many updates as a fine-tuned model gets."""

from tagbench.study.variants.variant import Variant

CONTINUED = Variant(parent="clean")
