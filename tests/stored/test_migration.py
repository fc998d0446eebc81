"""From format 1 to today's, by opening the directory."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import tagbench
from support import contents, unpack_stored
from tagbench.store.layout import FORMAT, Layout

# It opens a study, and kills itself as the function that is named is called for the given time.
KILLED_MIGRATION = """
import os, signal, sys
import tagbench

directory, function, calls_left = sys.argv[1], sys.argv[2], int(sys.argv[3])

def watch(frame, event, argument):
    global calls_left
    if event == "call" and frame.f_code.co_qualname == function:
        calls_left -= 1
        if not calls_left:
            os.kill(os.getpid(), signal.SIGKILL)

load_results = tagbench.load_results
sys.setprofile(watch)
load_results(directory)
"""


@pytest.fixture
def out(tmp_path):
    return unpack_stored(tmp_path)


def facts(results):
    return replace(results, layout=None, revision=0)


def test_it_adds_the_record_and_changes_nothing_else_but_the_format(out):
    before, identity = contents(out), Layout(out).identity
    tagbench.load_results(out)
    after = contents(out)
    assert {path.name for path in after if after[path] != before.get(path)} == {"record.sqlite", "format"}
    assert before.keys() < after.keys()
    assert (Layout(out).format, Layout(out).identity) == (FORMAT, identity)


@pytest.mark.parametrize(
    ("function", "calls"),
    [("RecordWriter.write", 1), ("row_of", 5), ("RecordWriter.close", 1), ("Layout.mark_as_current", 1)],
)
def test_a_kill_at_any_step_loses_nothing(out, tmp_path, function, calls):
    expected = tagbench.load_results(unpack_stored(tmp_path / "undisturbed"))
    before = contents(out)
    killed = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, out, function, str(calls)], env=os.environ)
    assert killed.returncode == -signal.SIGKILL
    assert before.items() <= contents(out).items()  # So release 0.1.0 still opens it.
    assert facts(tagbench.load_results(out)) == facts(expected)
    assert Layout(out).format == FORMAT


def test_a_directory_that_is_in_use_is_read_and_left_as_it_is(out):
    before = contents(out)
    with Layout(out).exclusive():
        in_memory = tagbench.load_results(out)
    assert contents(out) == before
    assert facts(in_memory) == facts(tagbench.load_results(out))
