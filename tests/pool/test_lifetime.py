"""What is left of a process that is killed with SIGKILL."""

import subprocess
import sys

from support import wait_for
from tagpool.lifetime import LOCK_FILE, temporary_folder

# It starts a child that shares its folder, and that ends with the input that both have.
PARENT = """
import subprocess, time
from tagpool.lifetime import temporary_folder
with temporary_folder("cache-") as folder:
    subprocess.Popen(["cat"], pass_fds=folder.descriptors)
    print(folder.path.name, flush=True)
    time.sleep(600)
"""


def test_a_killed_processes_folder_stays_until_its_children_have_ended(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with subprocess.Popen([sys.executable, "-c", PARENT], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        folder = tmp_path / parent.stdout.readline().decode().strip()
        parent.kill()
        parent.wait()
        with temporary_folder("cache-"):
            assert (folder / LOCK_FILE).exists()
    wait_for(lambda: not any(tmp_path.iterdir()), seconds=30)


def test_an_abandoned_folder_is_removed_by_the_next_process_and_a_strangers_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for file in (tmp_path / "cache-abandoned" / LOCK_FILE, tmp_path / "cache-notes" / "notes.txt"):
        file.parent.mkdir()
        file.touch()
    with temporary_folder("cache-"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["cache-notes"]
