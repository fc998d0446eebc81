import pytest

import tagbench
from tagbench.store.layout import Layout
from tagbench.store.status import RunStatus, Status

NAMES = [
    "de-en.clean.encoder_type=rnn,learning_rate=0.1.seed1",
    "de-en.clean.encoder_type=brnn,learning_rate=0.15.seed10",
    "de-en.tagged.encoder_type=brnn,learning_rate=1.seed11",
    "de-en.tagged.encoder_type=brnn,learning_rate=1e-05.seed2",
    "de-en.tagged.encoder_type=brnn,learning_rate=1.5.seed21",
]


@pytest.fixture
def out(tmp_path):
    layout = Layout(tmp_path)
    layout.create()
    runs = [RunStatus(name=name, status="waiting", epoch=0, jobs=()) for name in NAMES]
    layout.status.write_text(Status(study="s", activity="Training", runs=runs).model_dump_json())
    return tmp_path


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("seed1", [0]),
        (NAMES[0], [0]),
        ("learning_rate=0.1", [0]),
        ("learning_rate=1", [2]),
        ("rnn", [0]),
        ("seed1*", [0, 1, 2]),
        ("seed[12]", [0, 3]),
        ("tagged*seed2", [3]),
        ("tag", [2, 3, 4]),
        ("seed", [0, 1, 2, 3, 4]),
    ],
)
def test_cancel_and_retry_match_whole_numbers_and_words(out, pattern, wanted):
    assert tagbench.cancel(out, pattern) == [NAMES[number] for number in wanted]
    tagbench.cancel(out, "*")
    assert tagbench.retry(out, pattern) == [NAMES[number] for number in wanted]


def test_a_part_of_a_number_matches_nothing(out):
    with pytest.raises(tagbench.UsageError, match="no run's name has learning_rate=0 in it"):
        tagbench.cancel(out, "learning_rate=0")
