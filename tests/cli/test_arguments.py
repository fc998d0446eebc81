import pytest

from tagbench.cli.arguments import build_parser

SCORE = "score --lang en --ref r --hyp h"


@pytest.mark.parametrize(
    ("command", "option", "values"),
    [
        (f"{SCORE} --metrics chrf --metrics bleu ter", "metrics", ["chrf", "bleu", "ter"]),
        (f"{SCORE} --ref a b", "ref", ["r", "a", "b"]),
        (f"{SCORE} --hyp a b", "hyp", ["h", "a", "b"]),
        (f"{SCORE} --sentence-scores a --sentence-scores b", "sentence_scores", ["a", "b"]),
        ("worker --pool join --gpus 0,2 --gpus 3", "gpus", ["0", "2", "3"]),
        ("plan opus --set seeds=1 --set probes=no", "set", ["seeds=1", "probes=no"]),
    ],
)
def test_the_values_of_a_repeated_list_option_add_up(command, option, values):
    options = build_parser().parse_args(command.split())
    assert [str(value) for value in getattr(options, option)] == values
