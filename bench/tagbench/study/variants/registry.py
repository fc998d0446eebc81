"""Every variant, by the name that study files and runs have for it."""

from pkgutil import resolve_name

from tagbench.study.variants.variant import BASELINE, Variant

# Where each variant is defined: a module of this package, and a name in that module.
_DEFINITIONS = {
    "clean": "clean:CLEAN",
    "tagged": "tagged:TAGGED",
    "suffix": "suffix:SUFFIX",
    "feature": "feature:FEATURE",
    "target": "target:TARGET",
    "shuffled": "shuffled:SHUFFLED",
    "finetuned": "finetuned:FINETUNED",
    "continued": "continued:CONTINUED",
    "single": "single:SINGLE",
}

VARIANTS: dict[str, Variant] = {name: resolve_name(f"{__package__}.{place}") for name, place in _DEFINITIONS.items()}


def corpus_of(variant: str) -> str:
    """The variant whose encoded text this one reads: its own, or the baseline's if it is not searched."""
    return variant if VARIANTS[variant].is_searched else BASELINE
