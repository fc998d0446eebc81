"""The tag in front of the target (Britz et al. 2017; Takeno et al. 2017).

In decoding, the tag is forced if the domain is known. Otherwise the model predicts it.
"""

from tagbench.study.variants.variant import Variant

TARGET = Variant(channel="target")
