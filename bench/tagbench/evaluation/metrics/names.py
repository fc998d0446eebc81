"""The metrics' names, for those who need no library to compute them."""

TITLES = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
TEST_METRICS = tuple(TITLES)
METRICS = tuple(name for name in TITLES if name != "ter")  # TER is too slow for every run's validation.
CONTENT_METRICS = ("content1", "content2", "contentL")  # ROUGE on lemmas, without stopwords.
TITLES |= {name: f"Content ROUGE-{name[-1]}" for name in CONTENT_METRICS}


def is_error_rate(metric: str) -> bool:
    return metric == "ter"


def worst(metric: str) -> float:
    """The score of an empty output."""
    return 100.0 if is_error_rate(metric) else 0.0
