import hashlib
import http.server
import io
import threading
import zipfile

import pytest

from tagbench import Study, UsageError, prepare
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.data.corpus import opus


@pytest.fixture
def server(monkeypatch):
    """Follows OPUS's layout. Each entry of `faults` spoils one answer."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for language, side in zip(("de", "en"), zip(*sentence_pairs("Law", "qaa", 50), strict=True), strict=True):
            archive.writestr(f"EMEA.de-en.{language}", "\n".join(side))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            fault = server.faults.pop(0) if server.faults else None
            if self.path != "/OPUS-EMEA/v3/moses/de-en.txt.zip" or fault == "busy":
                self.send_error(503 if fault else 404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.zip)))
            self.end_headers()
            self.wfile.write(server.zip[:100] if fault == "cut" else server.zip)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.zip = [], [], buffer.getvalue()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("TAGBENCH_OPUS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(opus, "PAUSES", (0, 0, 0))
        yield server
        server.shutdown()


def study(pair="de-en", place="opus:EMEA/v3"):
    return Study(name="s", pairs=pair, domains={"EMEA": place}, slice={"train": 20, "valid": 5, "test": 5})


def test_a_corpus_is_downloaded_once_for_both_directions_with_progress_and_a_hash(server, tmp_path):
    fractions = []
    data = prepare(study(), tmp_path / "a", lambda activity, fraction: fractions.append(fraction))
    prepare(study("en-de"), tmp_path / "b")
    assert len(server.asked) == 1
    assert 1 in fractions
    assert list(data.sources.values()) == [hashlib.sha256(server.zip).hexdigest()]


def test_a_cut_or_refused_download_is_tried_again(server, tmp_path):
    server.faults = ["cut", "busy"]
    assert prepare(study(), tmp_path / "a").pairs["de-en"].size("train") == 20
    assert len(server.asked) == 3


def test_offline_the_error_says_where_to_put_the_file_and_that_works(server, tmp_path):
    server.faults = ["cut"] * 3
    with pytest.raises(UsageError, match=r"http://.*/OPUS-EMEA/v3/moses/de-en.txt.zip could not be") as error:
        prepare(study(), tmp_path / "a")
    place = type(tmp_path)(str(error.value).partition("save it as ")[2])
    assert not place.exists()
    place.write_bytes(server.zip)
    prepare(study(), tmp_path / "a")
    assert len(server.asked) == 3


@pytest.mark.parametrize(("place", "message"), [("opus:EMEA/v9", "OPUS has no"), ("opus:../x", "NAME/VERSION")])
def test_a_wrong_name_is_refused(server, tmp_path, place, message):
    with pytest.raises(UsageError, match=message):
        prepare(study(place=place), tmp_path / "a")


@pytest.mark.parametrize("pair", ["deu-eng", "eng_Latn-deu_Latn", "German-English"])
def test_a_pair_in_another_spelling_gets_the_same_download(server, tmp_path, pair):
    prepare(study(pair), tmp_path / "a")
    prepare(study(pair), tmp_path / "b")
    assert server.asked == ["/OPUS-EMEA/v3/moses/de-en.txt.zip"]


def test_the_pairs_own_codes_are_tried_where_opus_lacks_the_usual_ones(server, tmp_path):
    with pytest.raises(UsageError, match="OPUS has no"):
        prepare(study("cmn-en"), tmp_path / "a")
    assert [path.rpartition("/")[2] for path in server.asked] == ["en-zh.txt.zip", "cmn-en.txt.zip"]
