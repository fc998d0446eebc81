"""Which two texts each kind of file gives, and which way round."""

import csv
import gzip
import io
import json
import zipfile

import pytest

import tagbench
from support import SHARED, needs_shared
from tagbench import Study, UsageError
from tagbench.cli.demo.grammar import sentence_pairs
from tagbench.common.lines import tidy
from tagbench.common.progress import silent
from tagbench.data.corpus.monolingual import locate_monolingual
from tagbench.data.corpus.sources import locate

PAIRS = [("Ja, der Bär liest.", 'Yes, the "bear" reads; it does.'), *sentence_pairs("Law", "qaa", 59)]
GERMAN, ENGLISH = ("".join(f"{line}\n" for line in side) for side in zip(*PAIRS, strict=True))
TRANSLATIONS = [{"id": str(n), "translation": {"en": en, "de": de}} for n, (de, en) in enumerate(PAIRS)]


def tabs(row="{en}\t{de}", header=None):
    lines = [row.format(de=de, en=en, n=n) for n, (de, en) in enumerate(PAIRS)]
    return "\n".join([header, *lines] if header else lines)


def commas(header, row=lambda de, en: [en, de], delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([*header, *(row(de, en) for de, en in PAIRS)])
    return text.getvalue()


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def parquet(records):
    import pyarrow.parquet

    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tmx(german="de", english="en", pairs=PAIRS):
    unit = '<tu><tuv xml:lang="{}"><seg>{}</seg></tuv><tuv xml:lang="{}"><seg>{}</seg></tuv></tu>'
    return f"<tmx><body>{''.join(unit.format(english, en, german, de) for de, en in pairs)}</body></tmx>"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read(place, pair="de-en", columns=None):
    return [(tidy(source), tidy(target)) for source, target, _ in locate(str(place), pair, silent, columns).rows()]


CREDITED = tabs("{en}\t{de}\tCC-BY 2.0 (France) Attribution: tatoeba.org #{n}")
NAMES = ["c.EN-DE.tsv", "eng-deu.tsv", "c.en_US-de_DE.tsv", "en-US_de-DE.tsv", "English-German.tsv", "c_en2de.txt"]
NAMES += [
    "English to German.tsv",
    "Englisch-Deutsch.tsv",
    "ENG-GER/c.tsv",
    "de-en/c.en-de.tsv",
    "eng_Latn-deu_Latn.tsv",
]
NAMES += ["ende.tsv", "EnDe.tsv", "EnglishGerman.tsv", "TatoebaEnglishToGerman.tsv", "wmt14engdeu.tsv"]
NAMES += ["en-de/EMEA/train.tsv", "en-de/EMEA/train/c.tsv", "de-en/en-de/EMEA/c.tsv"]
HEADERS = ["eng\tdeu", "EN\tDE", "en_US\tde_DE", "English (US)\tGerman (Germany)", "sentence_en\tsentence_de"]
HEADERS += ["Englisch\tDeutsch", "Source (English)\tTarget (German)", "translation.en\ttranslation.de"]
HEADERS += ["English sentence\tTranslation", "sentence_eng_Latn\tsentence_deu_Latn", "Export\t2024\nen\tde"]
HEADERS += ["English（US）\tGerman（Germany）"]
HEADERS += ["en_sent\tde_sent", "lang_en\tlang_de", "en_raw\tde_raw", "englishText\tgermanText", "#en\tde"]
HEADERS += ["English version\tGerman version", "en_clean_v2\tde_clean_v2", "en-US\tde-DE-1996"]
FILES = {
    **{name: tabs() for name in NAMES},
    **{f"header{number}.tsv": tabs(header=header) for number, header in enumerate(HEADERS)},
    "header-first.de-en.tsv": tabs(header="en\tde"),
    "commas.csv": commas([["en", "de"]]),
    "semicolons.csv": "\ufeff" + commas([["English", "German"]], delimiter=";"),
    "tabs.csv": commas([["en", "de"]], delimiter="\t"),
    "bare.en-de.csv": commas([], delimiter=";"),
    "many.csv": commas([["", "fr", "en", "en_notes", "de"]], lambda de, en: [1, "oui", en, "", de]),
    "breaks.csv": commas([["en", "de"]], lambda de, en: [en.replace(" ", "\n"), de.replace(" ", "\r\n")]),
    "roles.en-de.csv": commas([["source_lang", "source", "target"]], lambda de, en: ["en", en, de]),
    "codes.csv": commas([["source_lang", "target_lang", "source", "target"]], lambda de, en: ["en", "de", en, de]),
    "one-code.de-en.csv": commas([["src", "tgt", "tgtLanguage"]], lambda de, en: [en, de, "German"]),
    "codes.jsonl": json_lines({"src_lang": "en", "tgt_lang": "de", "src": en, "tgt": de} for de, en in PAIRS),
    "affixes.jsonl": json_lines({"lang_en": en, "lang_de": de, "domain": "law"} for de, en in PAIRS),
    "credit.en-de.txt": CREDITED,
    "deu-eng/deu.txt": CREDITED,
    "deu-eng.zip": zipped({"_about.txt": "About", "deu.txt": CREDITED}),
    "Sentence pairs in English-German - 2024-05-01.tsv": tabs("{n}\t{en}\t9{n}\t{de}"),
    "scored.en-de.tsv": tabs("1.0{n}\t{en}\t{de}"),
    "challenge.txt": tabs("eng\tdeu\t{en}\t{de}"),
    "c.jsonl": json_lines(TRANSLATIONS),
    "c.jsonl.gz": gzip.compress(json_lines(TRANSLATIONS).encode()),
    "lines.json": json_lines(TRANSLATIONS),
    "list.json": json.dumps(TRANSLATIONS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": TRANSLATIONS}),
    "flat.jsonl": json_lines({"English": en, "source": "web", "deu": de} for de, en in PAIRS),
    "roles.en-de.jsonl": json_lines({"target": de, "source": en} for de, en in PAIRS),
    "varying.jsonl": json_lines({"translations": {"language": ["de", "en"], "translation": p}} for p in PAIRS),
    "three-letters.tmx": tmx("deu-DE", "eng-GB"),
    "memory.tmx.zip": zipped({"README.txt": "", "m.tmx": tmx(), "__MACOSX/._m.tmx": ""}),
    "tsv.zip": zipped({"c.cs-en.tsv": "", "c.en-de.tsv": tabs()}),
    "moses.zip": zipped({"c.eng": ENGLISH, "c.deu": GERMAN}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_names_its_languages_is_read_the_right_way_round_for_any_spelling_of_the_pair(tmp_path, name):
    write(tmp_path, {name: FILES[name]})
    assert read(tmp_path / name) == read(tmp_path / name, "deu-eng") == PAIRS
    assert read(tmp_path / name, "en-de") == [(en, de) for de, en in PAIRS]


@pytest.mark.parametrize(
    ("place", "files"),
    [
        ("c", {"c.deu": GERMAN, "c.eng.gz": gzip.compress(ENGLISH.encode())}),
        ("c", {"c.DE": GERMAN, "c.en-GB": ENGLISH}),
        ("c", {"c.de.txt": GERMAN, "c.en.txt": ENGLISH}),
        ("c", {"c.de": GERMAN, "c.en": ENGLISH, "c.deu": "", "c.en_US": ""}),
        ("c.txt", {"c.txt": "Notes", "c.txt.de": GERMAN, "c.txt.en": ENGLISH}),
        ("c.{pair}", {"c.eng-deu.deu": GERMAN, "c.eng-deu.eng": ENGLISH, "c.ces-eng.eng": ""}),
        ("c.{pair}.tsv", {"c.EN_DE.tsv": tabs(), "c.EN_CS.tsv": ""}),
        ("{pair}/Law/c.tsv", {"en-de/Law/c.tsv": tabs()}),
        ("{target}/{source}.tsv", {"English/German.tsv": tabs("{de}\t{en}")}),
    ],
)
def test_a_place_finds_files_that_spell_the_languages_another_way(tmp_path, place, files):
    write(tmp_path, files)
    assert read(tmp_path / place) == PAIRS


@pytest.mark.parametrize("place", ["mono", "mono.{language}"])
def test_monolingual_text_is_found_in_another_spelling(tmp_path, place):
    write(tmp_path, {"mono.deu": GERMAN, "mono.eng": ENGLISH})
    files = locate_monolingual(str(tmp_path / place), ("de", "en"), True, 1)
    assert {side: file.path.name for side, file in files.items()} == {"source": "mono.deu", "target": "mono.eng"}
    with pytest.raises(UsageError, match="named for the source language"):
        locate_monolingual(str(tmp_path / "mono.deu"), ("de", "en"), False, 1)


def test_parquet_is_read_nested_flat_or_zipped(tmp_path):
    flat = [{"en": en, "de": de} for de, en in PAIRS]
    files = {"c.parquet": parquet(TRANSLATIONS), "flat.parquet": parquet(flat)}
    files["c.zip"] = zipped({"c.parquet": files["c.parquet"]})
    write(tmp_path, files | {"cut.parquet": files["c.parquet"][:-9]})
    assert [read(tmp_path / name) for name in files] == [PAIRS] * 3
    with pytest.raises(UsageError, match="cannot be read as Parquet"):
        read(tmp_path / "cut.parquet")


def as_table_and_records(folder, keys, rows):
    table = "\n".join("\t".join(row) for row in [keys, *rows])
    write(folder, {"c.tsv": table, "c.jsonl": json_lines(dict(zip(keys, row, strict=True)) for row in rows)})
    return folder / "c.tsv", folder / "c.jsonl"


@pytest.mark.parametrize("heading", ["id", "sentence_id"])
@pytest.mark.parametrize("identifier", ["{n}", "s{n}", "doc-{letters}", "Genesis 1:{n}"])
def test_ids_are_never_indonesian(tmp_path, heading, identifier):
    rows = [(identifier.format(n=n, letters="a" * (n + 1)), en, de) for n, (de, en) in enumerate(PAIRS)]
    for path in as_table_and_records(tmp_path, (heading, "English", "Indonesian"), rows):
        assert read(path, "id-en") == PAIRS
    for path in as_table_and_records(tmp_path, (heading, "English"), [row[:2] for row in rows]):
        with pytest.raises(UsageError, match=r"holds identifiers|keys with text are English$"):
            read(path, "id-en")


@pytest.mark.parametrize("pairs", [PAIRS, [("rumah", "house"), ("anak-anak", "children"), ("lari", "to run")]])
def test_text_under_id_is_indonesian(tmp_path, pairs):
    for path in as_table_and_records(tmp_path, ("en", "id"), [pair[::-1] for pair in pairs]):
        assert read(path, "id-en") == pairs


def test_a_table_may_have_id_for_both_its_ids_and_indonesian(tmp_path):
    write(tmp_path, {"c.tsv": tabs("s{n}\t{en}\t{de}", "id\ten\tid")})
    assert read(tmp_path / "c.tsv", "id-en") == PAIRS


@pytest.mark.parametrize(("heading", "code"), [("Bengali", "bn"), ("Farsi", "fa"), ("CZ", "cs"), ("JP", "ja")])
def test_one_known_heading_of_two_gives_the_order(tmp_path, heading, code):
    for path in as_table_and_records(tmp_path, (heading, "English"), PAIRS):
        assert read(path, f"{code}-en") == PAIRS
        assert read(path, f"en-{code}") == [pair[::-1] for pair in PAIRS]


@pytest.mark.parametrize(("first", "pair"), [(("Hi", "Namaste"), "en-hi"), (("It is", "Lo è"), "en-it")])
def test_a_first_sentence_that_spells_a_code_is_no_header(tmp_path, first, pair):
    write(tmp_path, {"c.tsv": tabs(header="\t".join(first))})
    assert read(tmp_path / "c.tsv", pair)[0] == first


def test_a_label_beside_one_language_is_not_the_other(tmp_path):
    write(tmp_path, {"c.jsonl": json_lines({"en": en, "domain": "law", "url": f"http://a/{en[0]}"} for _, en in PAIRS)})
    with pytest.raises(UsageError, match="has no record like"):
        read(tmp_path / "c.jsonl")


def test_a_name_with_an_inner_capital_is_one_language(tmp_path):
    write(tmp_path, {"English-isiZulu.tsv": tabs()})
    assert read(tmp_path / "English-isiZulu.tsv", "zu-en") == PAIRS


def test_each_row_is_read_by_its_own_language_codes(tmp_path):
    rows = [("en", "de", "yes", "ja"), ("en", "fr", "yes", "oui"), ("deu", "eng", "nein", "no")]
    for path in as_table_and_records(tmp_path, ("source_lang", "target_lang", "source", "target"), rows):
        assert read(path) == [("ja", "yes"), ("", ""), ("nein", "no")]
        with pytest.raises(UsageError, match=r"has no (row|record)"):
            read(path, "cs-en")


def test_a_later_row_with_one_languages_name_is_no_header(tmp_path):
    write(tmp_path, {"c.tsv": "Datei\tFile\nDeutsche\tGerman\nHaus\tHouse"})
    assert read(tmp_path / "c.tsv") == [("Datei", "File"), ("Deutsche", "German"), ("Haus", "House")]


def test_a_first_sentence_that_is_a_languages_name_is_no_header(tmp_path):
    write(tmp_path, {"c.tsv": tabs("{de}\t{en}", "Englisch\tEnglish")})
    assert read(tmp_path / "c.tsv") == [("Englisch", "English"), *PAIRS]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ('<ph type="lb"/>', "a b"),
        ("<ph>&lt;br/&gt;</ph>", "a b"),
        ('<ph type="x-tab"/>', "a b"),
        ("<ph>&lt;w:tab/&gt;</ph>", "a b"),
        (r"<ut>{\line}</ut>", "a b"),
        ("<ph>\n</ph>", "a b"),
        ('<ph>&lt;mq:ch val="&#10;" /&gt;</ph>', "a b"),
        ('<ph>&lt;x ctype="lb"/&gt;</ph>', "a b"),
        ('<x ctype="lb"/>', "a b"),
        ('<ph><x ctype="lb"/></ph>', "a b"),
        ("<br/>", "a b"),
        ("<ph>&amp;lt;br/&amp;gt;</ph>", "a b"),
        ('<ph>&lt;mq:rxt displaytext="&amp;lt;br&amp;gt;" val="&amp;amp;lt;br&amp;amp;gt;"/&gt;</ph>', "a b"),
        ('<ph>&lt;mq:rxt val="&amp;lt;b&amp;gt;"/&gt;</ph>', "ab"),
        ('<ph>&lt;x ctype="bold"/&gt;</ph>', "ab"),
        ("<bpt>&lt;b&gt;</bpt>", "ab"),
        ('<ph type="image">&lt;picture/&gt;</ph>', "ab"),
    ],
)
def test_a_tmx_code_separates_words_only_if_it_is_a_break(tmp_path, code, text):
    write(tmp_path, {"c.tmx": tmx(pairs=[(f"a{code}b", "c")])})
    assert read(tmp_path / "c.tmx") == [(text, "c")]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (tabs(), ["en", "de"]),
        (tabs(), ["target", "source"]),
        (tabs(header="source\ttarget"), ["English", "German"]),
        (tabs("{n}\t{en}\t{n}\t{de}"), ["en", "de"]),
        (tabs("law\t{en}\toui\t{de}"), ["topic", "en", "fr", "de"]),
        (tabs(header="en\tde"), ["de", "en"]),
        (tabs(header="Prompt\tEnglish"), ["en", "de"]),
    ],
)
def test_columns_give_the_order_over_a_name_but_not_over_a_header(tmp_path, content, columns):
    write(tmp_path, {"c.de-en.tsv": content})
    assert read(tmp_path / "c.de-en.tsv", columns=columns) == PAIRS


FAULTS = {
    "3 of its 3 columns hold text": ("c.tsv", tabs("law\t{en}\t{de}")),
    "en-US and en-GB both stand for en": ("c.tsv", tabs("{en}\t{en}\t{de}", "en-US\ten-GB\tde")),
    "its columns are English and French, not de and en": ("c.csv", commas([["English", "French"]])),
    "line 2: not valid CSV": ("c.csv", 'de,en\n"a,b\nc,d\n'),
    "line 2: 3 columns, not 2": ("c.csv", "de,en\na, b,c\nd,e\n"),
    "a comma or a semicolon": ("c.csv", "a,b;c\nd;e,f\n"),
    "no line with a tab": ("c.txt", GERMAN),
    "line 2: not a JSON record": ("c.jsonl", '{"de": "a", "en": "b"}\n{"de"'),
    "is not valid JSON": ("c.json", "[{"),
    "its keys with text are en, fr": ("c.jsonl", '{"translation": {"fr": "a", "en": "b"}}'),
    "record 1: .* is half a character": ("c.jsonl", r'{"de": "\ud83d", "en": "b"}'),
    "must hold one corpus": ("c.zip", zipped({"a.tmx": tmx(), "b.tmx": tmx()})),
}


@pytest.mark.parametrize("message", FAULTS)
def test_an_ambiguous_or_broken_file_is_refused(tmp_path, message):
    name, content = FAULTS[message]
    write(tmp_path, {name: content})
    with pytest.raises(UsageError, match=message):
        read(tmp_path / name)


def study(corpus, pairs="de-en", **more):
    sizes = {"train": 20, "valid": 5, "test": 5}
    return Study(name="s", pairs=pairs, domains={"D": corpus}, slice=sizes, subwords={"size": 20}, **more)


def first_pair(folder, corpus):
    return tagbench.prepare(study(corpus), new_folder(folder)).pairs["de-en"].domains["D"].first_pair


def new_folder(folder):
    return folder / f"out{len(list(folder.iterdir()))}"


def test_the_first_pair_is_kept_only_where_the_order_was_assumed(tmp_path):
    write(tmp_path, {"c.tsv": tabs(), "c.en-de.tsv": tabs(), "own.csv": "source,target\nja,yes\n"})
    bare, named, own = (str(tmp_path / name) for name in ("c.tsv", "c.en-de.tsv", "own.csv"))
    assert first_pair(tmp_path, bare) == PAIRS[0][::-1]
    assert first_pair(tmp_path, {"train": named, "test": own}) == ("ja", "yes")
    assert first_pair(tmp_path, named) is None
    assert first_pair(tmp_path, {"train": bare, "columns": "en-de"}) is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.tsv", tabs()),
        ("c.csv", commas([["source", "target"]])),
        ("c.jsonl", json_lines({"src": en, "tgt": de} for de, en in PAIRS)),
    ],
    ids=["tsv", "csv", "jsonl"],
)
def test_a_file_of_unknown_order_serves_both_directions_only_with_columns(tmp_path, name, content):
    write(tmp_path, {name: content})
    both = study(str(tmp_path / name), ["de-en", "en-de"])
    for command in (tagbench.forecast, lambda both: tagbench.prepare(both, tmp_path / "refused")):
        with pytest.raises(UsageError, match=r"serves both de-en and en-de.*columns: \[de, en\]"):
            command(both)
    tagbench.prepare(study({"train": str(tmp_path / name), "columns": ["en", "de"]}, both.pairs), tmp_path / "out")
    for pair in both.pairs:
        assert set((tmp_path / f"out/data/{pair}/train.D.de").read_text().splitlines()) <= set(GERMAN.splitlines())


def test_synthetic_pairs_of_unknown_order_do_not_serve_both_directions(tmp_path):
    write(tmp_path, {"c.en-de.tsv": tabs(), "made.tsv": tabs()})
    corpus = {"train": str(tmp_path / "c.en-de.tsv"), "synthetic": str(tmp_path / "made.tsv")}
    with pytest.raises(UsageError, match=r"made\.tsv serves both"):
        tagbench.prepare(study(corpus, ["de-en", "en-de"], backtranslation="own"), tmp_path / "out")


def test_a_change_of_columns_cuts_the_slices_anew(tmp_path):
    write(tmp_path, {"c.tsv": tabs()})
    sources = []
    for columns in (["de", "en"], ["en", "de"]):
        data = tagbench.prepare(study({"train": str(tmp_path / "c.tsv"), "columns": columns}), tmp_path / "out")
        sources.append(data.pairs["de-en"].domains["D"].texts["train"].source)
    assert sources[0] != sources[1]


def test_columns_in_a_study_file_are_no_paths(tmp_path):
    (tmp_path / "s.yaml").write_text("pairs: de-en\nslice: {train: 9}\ndomains: {D: {train: c.tsv, columns: [en, de]}}")
    assert tagbench.load_study(tmp_path / "s.yaml").domains["D"].columns == ("en", "de")


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        *["c.EN-DE.tsv", "header-eng-deu.tsv", "header-regions.tsv", "pairs.csv", "pairs.jsonl"],
        *["with-credit.txt", "with-ids.tsv", "memory.tmx.zip", "three-letter.tmx", "line-break.tmx"],
    ],
)
def test_the_shared_cases_give_their_first_pair(name):
    first = read(SHARED / "cases" / name, columns=["en", "de"] if name.startswith("with") else None)[0]
    assert first == ("Der Schüler liest das Buch.", "The student reads the book.")
