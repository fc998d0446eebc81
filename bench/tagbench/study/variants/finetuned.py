"""Fine-tuning: the clean model, trained further on each domain by itself.

It is compared with `continued`, so that the further updates are not mistaken for an effect of the domain.
"""

from tagbench.study.variants.variant import Variant

FINETUNED = Variant(per_domain=True, parent="clean", baseline="continued")
