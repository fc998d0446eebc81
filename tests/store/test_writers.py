"""Every writer's rule: never an input, never someone else's file in a folder, and whole or not at all."""

import resource
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy

import tagbench
from support import contents, lines, program, small_study, unpack_stored
from tagbench.cli.failures import explaining_sqlite_errors
from tagbench.cli.main import main
from tagbench.common.destinations import write_folder
from tagbench.store.protected_files import refuse_file_of_study

TRANSLATE = "translate out --domain Law --input in.txt --output"
FOLDER_WRITERS = {
    "export out --out mine": "Law.yaml",
    "report out --out mine": "index.html",
    "report out out --out mine": "tables/studies.csv",
    "prepare demo --out mine": "demo/Law.qaa-en.en",
}


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = unpack_stored(tmp_path)
    tagbench.load_results(out)  # It migrates the directory.
    (tmp_path / "in.txt").write_bytes((out / "data/qaa-en/test.Law.qaa").read_bytes())
    return out


@contextmanager
def full_disk(room):
    """Writes fail once a file has so many bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "output",
    ["in.txt", "out/../in.txt", "link", "hard link", "out/ledger.sqlite", "out/data/qaa-en/test.Law.en"],
)
def test_translate_does_not_write_over_an_input(out, tmp_path, capsys, output):
    (tmp_path / "link").symlink_to("in.txt")
    (tmp_path / "hard link").hardlink_to("in.txt")
    before = contents(tmp_path)
    assert main([*TRANSLATE.split(), output]) == 2
    assert f"{output} is an input" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", [TRANSLATE, "segment exported --input in.txt --output"])
@pytest.mark.parametrize("output", ["study.yaml", "link", "Law.qaa-en.en", "mono.en", "out/ledger.sqlite"])
def test_an_output_does_not_replace_a_file_of_a_study_that_has_moved(out, tmp_path, capsys, command, output):
    tagbench.Translator(out).export("exported")
    (tmp_path / "link").symlink_to("study.yaml")
    before = contents(tmp_path)
    assert main([*command.split(), output]) == 2
    assert "the output would replace it" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "text",
    ["\ufeffpairs: de-en\r\n", "# Mine\n  domains:\n    A: [unfinished", '{"name": "a", "pairs": "de-en"}'],
)
def test_a_study_file_is_recognised_under_any_name_and_in_any_state(tmp_path, text):
    (tmp_path / "mine").write_text(text)
    with pytest.raises(tagbench.UsageError, match="mine is a study file"):
        refuse_file_of_study(tmp_path / "mine", None)


def test_an_output_does_not_replace_stopwords_or_a_dictionary_before_or_after_a_move(tmp_path):
    folder = tmp_path / "project"
    tokenizer = {"method": "soynlp", "dictionary": "words.txt"}
    settings = {"pairs": "ko-en", "domains": {"Law": "Law.qaa-en"}, "stopwords": "stop.{language}"}
    study = small_study(folder, **settings, tokenizer=tokenizer)
    (folder / "Law.qaa-en.qaa").rename(folder / "Law.qaa-en.ko")
    (folder / "stop.en").write_text("the\n")
    (folder / "words.txt").write_text("tagbench\n")
    tagbench.prepare(study, folder / "out")
    for place in (folder, tmp_path / "moved"):
        folder.rename(place)
        for name in ("stop.en", "words.txt", "Law.qaa-en.ko"):
            with pytest.raises(tagbench.UsageError, match=f"{name} is an input"):
                refuse_file_of_study(place / name, place / "out")


def test_an_earlier_output_is_replaced_even_if_it_has_a_corpus_name_or_the_study_is_gone(out, tmp_path):
    tagbench.Translator(out).export("exported")
    output = tmp_path / "exported/Law.qaa-en.en"
    output.write_text("There are two domains: law and finance.\n")
    assert main([*TRANSLATE.split(), str(output)]) == 0
    shutil.rmtree(out)
    assert main(["segment", "exported", "--input", "in.txt", "--output", str(output)]) == 0


def test_segment_does_not_write_over_its_standard_input_or_its_model(out, tmp_path):
    tagbench.Translator(out).export("exported")
    before = contents(tmp_path)
    for output in ("in.txt", "exported/model.pt"):
        with (tmp_path / "in.txt").open() as given:
            done = subprocess.run(
                program("tagbench", "segment", "exported", "--output", output), stdin=given, capture_output=True
            )
        assert b"is an input" in done.stderr
    assert contents(tmp_path) == before
    piped = program("tagbench", "segment", "exported", "--input", "in.txt", "--output", "/dev/stdout")
    assert subprocess.check_output(piped).count(b"\n") == len(lines(tmp_path / "in.txt"))


def test_a_named_output_is_replaced_through_its_link_and_keeps_its_permissions(out, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    assert main([*TRANSLATE.split(), "link"]) == 0
    assert len(lines(tmp_path / "real")) == len(lines(tmp_path / "in.txt"))
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("command", "name"), FOLDER_WRITERS.items())
def test_a_file_that_tagbench_did_not_write_is_never_replaced(out, tmp_path, capsys, command, name):
    mine = tmp_path / "mine" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("my own")
    assert main(command.split()) == 2
    assert f"{name} is not as tagbench wrote it" in capsys.readouterr().err
    assert contents(tmp_path / "mine") == {mine: b"my own"}


def test_a_folder_is_written_again_but_for_what_the_user_has_added_or_edited(tmp_path):
    write_folder(tmp_path, "export", {"a": b"1", "sub/b": b"1", "c": b"1"})
    write_folder(tmp_path, "report", {"page": b"1"})
    (tmp_path / "c").write_bytes(b"edited")
    (tmp_path / "d").write_bytes(b"mine")
    with pytest.raises(tagbench.UsageError, match="c is not as tagbench wrote it"):
        write_folder(tmp_path, "export", {"a": b"2", "c": b"2"})
    write_folder(tmp_path, "export", {"a": b"2"})
    shown = {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    assert shown == {"a": b"2", "c": b"edited", "d": b"mine", "page": b"1"}


@pytest.mark.parametrize("command", [*list(FOLDER_WRITERS)[1:], f"{TRANSLATE} old.txt", "report out"])
def test_a_full_disk_leaves_everything_as_it_was(out, tmp_path, capsys, command):
    (tmp_path / "old.txt").write_text("an earlier translation")
    (tmp_path / "in.txt").write_bytes((tmp_path / "in.txt").read_bytes() * 200)
    before = contents(tmp_path)
    with full_disk(room=33_000):  # SQLite needs 32 KiB to read the ledger.
        status = main(command.split())
    assert status == 1
    assert "File too large" in capsys.readouterr().err
    assert contents(tmp_path) == before
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    "command", ["report out", "report out out", "logs out", "export out", "prepare study.yaml --out out"]
)
def test_a_failure_of_sqlite_names_the_study(out, capsys, command):
    with full_disk(room=1000):
        status = main(command.split())
    assert status == 1
    assert "SQLite cannot use a database of the study in out: " in capsys.readouterr().err


def test_a_failure_of_sqlite_that_a_library_has_wrapped_names_the_study(tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/missing/mlflow.sqlite")
    with pytest.raises(OSError, match="the study in out: unable to open"), explaining_sqlite_errors(Path("out")):
        engine.connect()


def test_a_full_disk_leaves_an_earlier_export_whole(out, tmp_path):
    tagbench.Translator(out, variant="clean").export("mine")
    before, translator = contents(tmp_path), tagbench.Translator(out, variant="tagged")
    with full_disk(room=8000), pytest.raises(OSError, match=r"File too large: '.*mine/model\.pt'"):
        translator.export("mine")
    assert contents(tmp_path) == before


def test_a_corpus_among_a_studys_own_files_is_refused(out):
    study = tagbench.load_study("study.yaml", ["domains.Law.train=out/data/qaa-en/train.Law", "slice.train=20"])
    with pytest.raises(tagbench.UsageError, match="lies among the files that the study would write"):
        tagbench.prepare(study, out, replace=True)
