import csv
import gzip
import io
import unicodedata
import zipfile
from xml.sax.saxutils import escape

import pytest

from support import SHARED, needs_shared
from tagbench import Study, UsageError, prepare
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.common import lines as reading
from tagbench.common.progress import silent
from tagbench.data.corpus.sources import locate

PAIRS = [
    (f'"{s}" sagt er' if n % 5 == 0 else s, f"{t} Yes, <b> & more" if n % 7 == 0 else t)
    for n, (s, t) in enumerate(sentence_pairs("Law", "qaa", 90))
]
GERMAN, ENGLISH = ("".join(f"{line}\n" for line in side) for side in zip(*PAIRS, strict=True))
TSV = "".join(f"{s}\t{t}\n" for s, t in PAIRS)


def slices(folder, place, files, pair="de-en"):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sizes = {"train": 40, "valid": 10, "test": 10}
    study = Study(name="s", pairs=pair, domains={"D": str(folder / place)}, slice=sizes, subwords={"size": 20})
    prepare(study, folder / "out")
    return {path.name: path.read_bytes() for path in (folder / "out/data" / pair).glob("*.D.*")}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    files = slices(tmp_path_factory.mktemp("clean"), "c", {"c.de": GERMAN, "c.en": ENGLISH})
    assert len(files) == 6
    return files


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def spreadsheet(quoting):
    text = io.StringIO()
    csv.writer(text, delimiter="\t", quoting=quoting).writerows([("German", "English"), *PAIRS])
    return text.getvalue()


def tmx(attribute="xml:lang", english="en", markup="{}"):
    units = (
        f'<tu><tuv {attribute}="{english}"><seg>{markup.format(escape(t))}</seg></tuv>'
        f'<tuv {attribute}="de"><seg>{escape(s)}</seg></tuv></tu>'
        for s, t in PAIRS
    )
    return f"<tmx><header/><body>{''.join(units)}</body></tmx>"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: text + "\n\n",
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace(" ", "\u2028"),
        lambda text: text.replace(" ", "\u0085"),
        lambda text: text.replace(" ", "\r"),
        lambda text: text.replace("\n", "  \n"),
    ],
    ids=["bom", "crlf", "no-newline", "blank-end", "nfd", "u2028", "u0085", "lone-cr", "trailing-spaces"],
)
def test_one_side_saved_another_way_gives_the_same_slices(tmp_path, clean, change):
    assert slices(tmp_path, "c", {"c.de": change(GERMAN), "c.en": ENGLISH}) == clean


FORMS = {
    "empty-lines": ("c", {"c.de": GERMAN.replace("\n", "\n\n"), "c.en": ENGLISH.replace("\n", "\n \n")}),
    "gz": ("c", {"c.de.gz": gzip.compress(GERMAN.encode()), "c.en.gz": gzip.compress(ENGLISH.encode())}),
    "pair-reversed": ("c.{pair}", {"c.en-de.de": GERMAN, "c.en-de.en": ENGLISH}),
    "zip": ("c.zip", {"c.zip": zipped({"a/c.de": GERMAN, "a/c.en": ENGLISH, "README": "", "__MACOSX/c.de": ""})}),
    "tsv": ("c.tsv", {"c.tsv": TSV}),
    "tsv-header": ("c.tsv", {"c.tsv": "\ufeffsource\ttarget\r\n\r\n" + TSV.replace("\n", "\t\r\n")}),
    "tsv-columns": ("c.tsv", {"c.tsv": "id\tEN\tde\n" + "".join(f"1\t{t}\t{s}\n" for s, t in PAIRS)}),
    "tsv-named": ("c.en-de.tsv", {"c.en-de.tsv": "".join(f"{t}\t{s}\n" for s, t in PAIRS)}),
    "tsv-roles-reversed": (
        "c.{pair}.tsv",
        {"c.en-de.tsv": "source\ttarget\n" + "".join(f"{t}\t{s}\n" for s, t in PAIRS)},
    ),
    "tsv-folder": ("{pair}/c.tsv", {"en-de/c.tsv": "".join(f"{t}\t{s}\n" for s, t in PAIRS)}),
    "tsv-title": ("c.tsv", {"c.tsv": "My export\t\n\nen\tde\n" + "".join(f"{t}\t{s}\n" for s, t in PAIRS)}),
    "tsv-excel": ("c.tsv", {"c.tsv": spreadsheet(csv.QUOTE_MINIMAL)}),
    "tsv-all-quoted": ("c.tsv", {"c.tsv": spreadsheet(csv.QUOTE_ALL)}),
    "tmx": ("c.tmx", {"c.tmx": tmx()}),
    "tmx-old": ("c.tmx.gz", {"c.tmx.gz": gzip.compress(tmx("lang", "EN-GB").encode("utf-16"))}),
    "tmx-markup": ("c.tmx", {"c.tmx": tmx(markup="<bpt>&lt;i&gt;</bpt><hi>{}</hi><ept>&lt;/i&gt;</ept>")}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_slices(tmp_path, clean, form):
    assert slices(tmp_path, *FORMS[form]) == clean


FAULTS = {
    r"c\.de has 90 lines but .*c\.en has 89": ("c", {"c.de": GERMAN, "c.en": ENGLISH.partition("\n")[2]}),
    r"c\.de has 90 lines but .*c\.docs has 1": ("c", {"c.de": GERMAN, "c.en": ENGLISH, "c.docs": "a\n"}),
    r"c\.de, line 2: byte 0xe4 is not UTF-8": ("c", {"c.de": "a\nBär\n".encode("latin-1"), "c.en": "a\nb\n"}),
    r"c\.en: no such file": ("c", {"c.de": GERMAN}),
    r"common prefix": ("c.de", {"c.de": GERMAN}),
    r"D de-en is too small: slice.test asks for 10 pairs, but only 1": ("c", {"c.de": "a\n", "c.en": "b\n"}),
    r"c\.de has no usable sentence pair": ("c", {"c.de": "", "c.en": ""}),
    r"c\.de, line 2: over 1,048,576 bytes": ("c", {"c.de": "a\n" + "x" * 2**23, "c.en": "a\nb\n"}),
    r"c\.de\.gz unpacks to over 200 times": ("c", {"c.de.gz": gzip.compress(b"\n" * 2**24), "c.en": "a\n"}),
    r"c\.de in .* unpacks to over 200 times": ("c.zip", {"c.zip": zipped({"c.de": "\n" * 2**24, "c.en": ""})}),
    r"c\.de\.gz cannot be read": ("c", {"c.de.gz": gzip.compress(GERMAN.encode())[:-20], "c.en": ENGLISH}),
    r"not a whole zip": ("c.zip", {"c.zip": b"PK"}),
    r"must hold one corpus": ("c.zip", {"c.zip": zipped({"c.fr": "", "c.en": ""})}),
    r"c\.tsv, line 91: 3 columns": ("c.tsv", {"c.tsv": TSV + "a\tb\tc\n"}),
    r"c\.tsv has no line with a tab": ("c.tsv", {"c.tsv": TSV.replace("\t", ";")}),
    r"its columns are cs and en, not de and en": ("c.tsv", {"c.tsv": "cs\ten\n" + TSV}),
    r"line 91: a line break inside a quoted cell": ("c.tsv", {"c.tsv": TSV + '"a\nb"\tc\n'}),
    r"c\.de ends its lines with CR alone": ("c", {"c.de": GERMAN.replace("\n", "\r"), "c.en": ENGLISH}),
    r"not valid XML": ("c.tmx", {"c.tmx": tmx()[:-9]}),
    r"its languages are de, fr": ("c.tmx", {"c.tmx": tmx(english="fr")}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_corpus_is_refused_with_its_place_and_cause(tmp_path, message):
    with pytest.raises(UsageError, match=message):
        slices(tmp_path, *FAULTS[message])


def test_the_limit_on_unpacked_size_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNPACKED", 100)
    with pytest.raises(UsageError, match="the limit for a file"):
        slices(tmp_path, *FORMS["gz"])


def test_the_other_direction_gets_the_same_sentences(tmp_path, clean):
    assert slices(tmp_path, "c", {"c.de": GERMAN, "c.en": ENGLISH}, pair="en-de") == clean


@needs_shared
@pytest.mark.parametrize(
    ("place", "pair", "rows"),
    [
        ("moses/GlobalVoices.{pair}", "id-en", 11_619),
        ("moses/ECB.{pair}", "cs-en", 5),
        ("tmx/GlobalVoices.en-id.tmx", "id-en", 11_488),
        ("tsv/Tatoeba.{pair}.tsv", "cs-en", 27_061),
    ],
)
def test_real_files_are_read_whole_with_english_as_the_target(place, pair, rows):
    read = list(locate(str(SHARED / "formats" / place), pair, silent).rows())
    assert len(read) == rows
    source, target = (sum(" the " in row[side] for row in read) for side in (0, 1))
    assert target > 10 * source
