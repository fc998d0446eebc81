"""A pool's folder is written whole or not at all, and a damaged file in it is named."""

import json
import resource
import sqlite3
from contextlib import closing

import pytest

from support import tagbench_command
from tagpool import hosting
from tagpool.errors import PoolError
from tagpool.folder import write_folder
from tagpool.joining import read_join
from tagpool.services import free_port

FILES = ["mlflow.json", "mlflow-users.ini", "mosquitto.conf", "mosquitto.passwords", "server.key", "server.pem"]


@pytest.fixture
def folder(tmp_path):
    return hosting.init_pool(tmp_path / "pool", "localhost", free_port(), free_port()).parent


@pytest.mark.parametrize("exists", [False, True], ids=["new folder", "empty folder"])
def test_init_on_a_full_disk_leaves_nothing_and_can_be_repeated(tmp_path, exists):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # Only the join file, the last one, is larger.

    folder = tmp_path / "pool"
    if exists:
        folder.mkdir()
    done = tagbench_command("pool", "init", "--dir", folder, preexec_fn=fill_disk)
    assert f"{folder} could not be written" in done.stderr
    assert list(tmp_path.rglob("*")) == ([folder] if exists else [])
    assert read_join(hosting.init_pool(folder, "localhost", 8883, 5443))


def test_a_strangers_file_is_never_replaced(tmp_path):
    (tmp_path / "second").write_text("mine")
    with pytest.raises(PoolError, match="is a file"):
        hosting.init_pool(tmp_path / "second", "localhost", 8883, 5443)
    with pytest.raises(PoolError, match="File exists"):
        write_folder(tmp_path, {"first": "", "second": ""})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"second": "mine"}


@pytest.mark.parametrize("ports", [(8883, 8883), (70_000, 5443), (8883, 70_000)])
def test_ports_that_cannot_serve_are_refused(tmp_path, ports):
    with pytest.raises(PoolError, match="two different ones"):
        hosting.init_pool(tmp_path / "pool", "localhost", *ports)


@pytest.mark.parametrize("content", [None, b"", b"[1]", b"\xff\x00 damaged"])
@pytest.mark.parametrize("name", [*FILES, "join.json"])
def test_a_missing_or_damaged_file_is_named(folder, name, content):
    if content is None:
        (folder / name).unlink()
    else:
        (folder / name).write_bytes(content)
    with pytest.raises(PoolError) as error, hosting.serve_pool(folder):
        pass
    assert str(error.value).startswith(str(folder / name))


def test_a_damaged_authority_in_the_join_file_is_named(folder):
    path = folder / "join.json"
    settings = json.loads(path.read_text())
    settings["mlflow"]["ca"] = settings["mlflow"]["ca"][:100]
    path.write_text(json.dumps(settings))
    with pytest.raises(PoolError, match=r"join\.json.*mlflow\.ca is not a certificate"):
        read_join(path)


@pytest.mark.parametrize("kept", [0, 4096], ids=["header", "tables"])
@pytest.mark.parametrize("name", ["mlflow.sqlite", "mlflow-users.sqlite"])
def test_a_damaged_database_is_named_and_left_as_it_is(folder, name, kept):
    path = folder / name
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE runs (name TEXT)")
    damaged = path.read_bytes()[:kept] + b"x" * 4096
    path.write_bytes(damaged)
    with pytest.raises(PoolError, match=f"{name} is damaged"):
        hosting.serve_mlflow(folder)
    assert path.read_bytes() == damaged
