"""A study's held-out sets and unseen corpora change without changing what its models were trained on."""

import itertools
import random
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tagbench
from support import jobs, lines, small_study, unpack_stored
from tagbench import Study, UsageError
from tagbench.common.lines import as_bytes, as_lines
from tagbench.common.progress import silent
from tagbench.data.kept import TrainedOn
from tagbench.data.prepared import Data
from tagbench.data.preparing import prepare_data
from tagbench.report.document import Paragraph, Table
from tagbench.report.sections import corpora
from tagpool.blobs import Blobs

SPLITS = ("train", "valid", "test")
SIZES = {"train": 100, "valid": 10, "test": 10}


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:04}")


def sentences(numbers, language="de"):
    return [(f"{language} {word(number)}", f"en {word(number)}") for number in numbers]


class Directory:
    """A study's directory that has trained on whatever it last prepared, beside a folder of corpora."""

    def __init__(self, root, domains="AB", **settings):
        self.root, self.kept = root, None
        self.settings = {
            "pairs": ["de-en"],
            "domains": {name: {"train": name} for name in domains},
            "unseen": {},
            "subwords": {"size": 9},
        } | settings
        (root / "corpora").mkdir(parents=True)

    @property
    def blobs(self):
        return Blobs(self.root / "blobs")

    def write(self, name, pairs, language="de", documents=None):
        sources, targets = zip(*pairs, strict=True)
        for suffix, text in {language: sources, "en": targets, "docs": documents}.items():
            if text:
                (self.root / f"corpora/{name}.{language}-en.{suffix}").write_bytes(as_bytes(text))

    def study(self, **sizes):
        settings = dict(self.settings)
        for section in ("domains", "unseen"):
            settings[section] = {
                name: {key: f"{self.root}/corpora/{place}.{{pair}}" for key, place in corpus.items()}
                for name, corpus in settings[section].items()
            }
            for corpus in settings[section].values():
                if "monolingual" in corpus:
                    corpus["monolingual"] = corpus["monolingual"].replace("{pair}", "de-en")
        return Study(name="s", slice=SIZES | sizes, **settings)

    def prepare(self, **sizes):
        study = self.study(**sizes)
        (self.root / "cache").mkdir(exist_ok=True)
        data = prepare_data(study, self.blobs, self.root / "cache", silent, self.kept)
        self.kept = TrainedOn(study, Data.model_validate_json(data.model_dump_json()))
        return data

    def prepare_fresh(self, **sizes):
        self.kept = None
        return self.prepare(**sizes)

    def move_and_lose_cache(self):
        self.root = self.root.rename(self.root.with_name(f"{self.root.name}-moved"))
        shutil.rmtree(self.root / "cache")

    def read(self, data, split, domain="A", pair="de-en"):
        parts = data.pairs[pair].domains | data.pairs[pair].unseen
        return parts[domain].texts[split].read_pairs(self.blobs)

    def report(self):
        return list(corpora.blocks(self.kept.study, self.kept.data))

    def prose(self):
        return " ".join(block.text for block in self.report() if isinstance(block, Paragraph))


@pytest.fixture
def directory(tmp_path):
    """Two domains with sampled subwords. One has monolingual and synthetic text that overlaps with the corpora."""
    directory = Directory(
        tmp_path / "study",
        subwords={"size": 30, "sampling": 0.1},
        variants=["tagged", "target", "shuffled", "single"],
    )
    directory.write("A", sentences(range(600)))
    directory.write("B", sentences(range(500, 1100)), documents=[str(number // 6) for number in range(600)])
    directory.write("mono", sentences(range(0, 1100, 5)))
    directory.write("synthetic", sentences(range(1, 1100, 7)))
    directory.settings["domains"]["A"] |= {"monolingual": "mono", "synthetic": "synthetic"}
    return directory


def training_inputs(data, splits=("train", "valid")):
    """All of the data that goes into the recipes of a study's models, and into their cap on outputs."""
    inputs = []
    for pair in data.pairs.values():
        inputs += [pair.supplements, [part.texts["train"] for part in pair.domains.values()]]
        for encoding in pair.encodings.values():
            inputs += [encoding.segmentation, encoding.vocabulary, encoding.longest, encoding.draws]
            for sets in (*encoding.corpora.values(), *encoding.by_domain.values()):
                inputs += [sets[split] for split in splits]
    return inputs


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_larger_test_set_keeps_its_lines_and_all_that_training_reads(directory, is_moved):
    first = directory.prepare()
    if is_moved:
        directory.move_and_lose_cache()
    grown = directory.prepare(test=60)
    assert training_inputs(grown) == training_inputs(first)
    for domain in "AB":
        test = directory.read(grown, "test", domain)
        assert (test[:10], len(set(test))) == (directory.read(first, "test", domain), 60)
    if is_moved:
        directory.move_and_lose_cache()
    assert directory.prepare(test=60).pairs == grown.pairs
    assert training_inputs(directory.prepare_fresh(test=60)) != training_inputs(first)


def test_a_larger_validation_set_keeps_the_training_data_and_the_cap_on_outputs(directory):
    first = directory.prepare()
    used = {pair for split in SPLITS for pair in directory.read(first, split)}
    grown = directory.prepare(valid={"A": 50, "B": 10}, test=20)
    assert training_inputs(grown, ["train"]) == training_inputs(first, ["train"])
    assert grown.pairs["de-en"].sizes("valid") == {"A": 50, "B": 10}
    assert used.isdisjoint(directory.read(grown, "valid")[10:])


def test_a_long_line_that_validation_gains_does_not_raise_the_cap_on_outputs(tmp_path):
    directory = Directory(tmp_path, "A")
    directory.write("A", [(f"de {word(n)}" + " x" * n, f"en {word(n)}" + " x" * n) for n in range(60)])
    first = directory.prepare(train=2, valid=1, test=1)
    grown = directory.prepare(train=2, valid=57, test=1)
    longest = max(len(source) for source, _ in directory.read(grown, "valid"))
    assert longest > max(len(source) for split in SPLITS[:2] for source, _ in directory.read(first, split))
    assert training_inputs(grown, ["train"]) == training_inputs(first, ["train"])


def test_going_back_takes_the_first_lines_and_undoes_the_growth(directory):
    first = directory.prepare()
    middle = directory.prepare(test=30)
    largest = directory.prepare(test=60, valid=20)
    assert directory.prepare(test=30) == middle
    assert directory.prepare(test=60, valid=20) == largest
    assert directory.read(directory.prepare(test=45), "test") == directory.read(largest, "test")[:45]
    assert directory.prepare() == first


def test_data_that_was_stored_and_read_again_finds_its_entries_in_the_cache(directory):
    for size in (10, 20):
        directory.prepare(test=size)
        entries = set(directory.root.glob("cache/*"))
        directory.prepare(test=size)
        assert set(directory.root.glob("cache/*")) == entries


def test_the_report_gives_the_steps_that_lead_to_the_same_slices(directory):
    directory.prepare()
    assert "first cut" not in directory.prose()
    directory.prepare(test={"A": 40, "B": 20})
    last = directory.prepare(valid=15, test=30)
    assert (
        "first cut with slice.valid 10 and slice.test 10. The held-out sets were then taken to slice.valid 10 and "
        "slice.test {A: 40, B: 20}, then to slice.valid 15 and slice.test 30,"
    ) in directory.prose()
    directory.move_and_lose_cache()
    directory.prepare_fresh()
    directory.prepare(test={"A": 40, "B": 20})
    assert directory.prepare(valid=15, test=30).pairs == last.pairs


def test_lost_files_of_grown_slices_are_made_again(directory):
    directory.prepare()
    directory.prepare(test=20)
    grown = directory.prepare(test=40, valid=20)
    for text in grown.pairs["de-en"].domains["A"].texts.values():
        directory.blobs.remove(text.source)
    assert directory.prepare(test=40, valid=20) == grown


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_after_growth_no_held_out_sentence_is_in_another_split_or_a_sample_and_no_shard_serves_two(seed):
    draw = random.Random(seed)
    disguises = [str, str.upper, "{} !".format, "12. {}".format, lambda text: text.replace(" ", "")]

    def folded(texts):
        return {re.sub("[^a-z]", "", text.lower()) for text in texts}

    with tempfile.TemporaryDirectory() as name:
        directory = Directory(Path(name), pairs=["de-en", "cs-en"])
        directory.settings["domains"]["A"]["monolingual"] = "mono"
        directory.write("mono", sentences(draw.sample(range(2000), 300)))
        documents = {}
        for domain, language in itertools.product("AB", ("de", "cs")):
            pairs = [
                tuple(draw.choice(disguises)(f"{side} {word(draw.randrange(2000))}") for side in (language, "en"))
                for _ in range(900)
            ]
            directory.write(domain, pairs, language, [str(number // 5) for number in range(900)])
            documents[domain, f"{language}-en"] = {pair: n // 5 for n, pair in reversed(list(enumerate(pairs)))}
        first = directory.prepare(seed=seed)
        for _ in range(2):
            data = directory.prepare(seed=seed, valid=draw.randint(10, 25), test=draw.randint(11, 35))
        assert training_inputs(data, ["train"]) == training_inputs(first, ["train"])

        texts = {split: [] for split in SPLITS}
        for (domain, pair), document_of in documents.items():
            sets = {split: directory.read(data, split, domain, pair) for split in SPLITS}
            shards = [{document_of[each] for each in pairs} for pairs in sets.values()]
            assert all(one.isdisjoint(other) for one, other in itertools.combinations(shards, 2))
            for split, pairs in sets.items():
                texts[split] += itertools.chain(*pairs)
                assert split == "train" or len(folded(itertools.chain(*pairs))) == 2 * len(pairs)
        for pair in data.pairs.values():
            for digest in pair.supplements["A"].side(0) + pair.supplements["A"].side(1):
                texts["train"] += as_lines(directory.blobs.read(digest))
    assert all(folded(one).isdisjoint(folded(other)) for one, other in itertools.combinations(texts.values(), 2))


def test_pairs_share_the_english_of_their_further_lines_and_of_an_unseen_corpus(tmp_path):
    directory = Directory(tmp_path, "A", pairs=["de-en", "cs-en"], unseen={"U": {"train": "U"}})
    for name, start in {"A": 0, "U": 5000}.items():
        directory.write(name, sentences(range(start, start + 2000)))
        directory.write(name, sentences(range(start + 700, start + 2500), "cs"), "cs")
    directory.prepare()
    grown = directory.prepare(test=100)
    for name in "AU":
        german, czech = ({english for _, english in directory.read(grown, "test", name, pair)} for pair in grown.pairs)
        assert german == czech and len(german) == 100


def test_the_near_repeats_of_further_lines_are_counted(tmp_path):
    directory = Directory(tmp_path, "A")
    leaflet = "take one tablet each morning with a full glass of"
    directory.write("A", [(f"{leaflet} {word(n)}", f"{leaflet} en {word(n)}") for n in range(200)])
    directory.prepare()
    assert directory.prepare(test=25).pairs["de-en"].near_repeats("test") == tuple(range(25))


def test_a_test_set_grows_to_the_last_spare_sentence_and_beyond_that_all_is_cut_anew(tmp_path):
    directory = Directory(tmp_path, "A")
    directory.write("A", sentences(range(400)), documents=[str(number // 10) for number in range(400)])
    first, kept = directory.prepare(), directory.kept
    anew = directory.prepare(test=280)
    most = re.search(r"A de-en has too few sentences to spare.* slice.test can grow to (\d+) at", anew.why_cut_anew)
    assert anew.pairs == directory.prepare_fresh(test=280).pairs
    directory.kept = kept
    assert training_inputs(directory.prepare(test=int(most[1]))) == training_inputs(first)


def test_a_size_below_the_first_cut_is_cut_anew(directory):
    directory.prepare()
    smaller = directory.prepare(test=5)
    assert "slice.test of A is below the 10 that it was first cut with" in smaller.why_cut_anew
    assert smaller.pairs == directory.prepare_fresh(test=5).pairs


def test_a_corpus_that_lost_its_documents_does_not_grow(directory):
    directory.prepare()
    (directory.root / "corpora/B.de-en.docs").unlink()
    assert "no longer has the lines and documents" in directory.prepare(test=20).why_cut_anew


@pytest.mark.parametrize("change", ["edited", "swapped"])
def test_other_text_is_not_taken_for_a_moved_corpus(directory, change):
    directory.prepare()
    directory.move_and_lose_cache()
    if change == "edited":
        directory.write("A", sentences(range(1, 601)))
    else:
        directory.settings["domains"]["A"]["train"], directory.settings["domains"]["B"]["train"] = "B", "A"
    assert directory.prepare(test=20) == directory.prepare_fresh(test=20)


def test_a_table_in_a_folder_of_the_other_direction_is_not_the_same_corpus(tmp_path):
    def prepare(folder, kept):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "A.tsv").write_bytes(as_bytes(map("\t".join, sentences(range(200)))))
        places = {"A": str(tmp_path / folder / "A.tsv")}
        study = Study(name="s", pairs="de-en", domains=places, slice=SIZES, subwords={"size": 9})
        return TrainedOn(study, prepare_data(study, Blobs(tmp_path / "blobs"), tmp_path, silent, kept))

    first = prepare("de-en", None)
    assert prepare("en-de", first).data.pairs["de-en"].pooled["test"] != first.data.pairs["de-en"].pooled["test"]


def test_adding_changing_or_removing_an_unseen_corpus_has_no_bearing_on_training(directory):
    first = directory.prepare()
    directory.write("U", sentences(range(1000, 1200)))
    directory.write("own", sentences(range(1100)))
    for unseen in ({"U": {"train": "U"}}, {"U": {"test": "own"}, "V": {"train": "U"}}, {}):
        directory.settings["unseen"] = unseen
        for data in (directory.prepare(), directory.prepare_fresh()):
            assert training_inputs(data, SPLITS) == training_inputs(first, SPLITS)
            assert list(data.pairs["de-en"].unseen) == list(unseen)


def test_an_own_unseen_set_stays_whole_and_its_overlap_is_reported(directory):
    first = directory.prepare()
    sampled = as_lines(directory.blobs.read(first.pairs["de-en"].supplements["A"].target.sides[0]))[0]
    own = [*directory.read(first, "train")[:2], ("neu", sampled), *sentences(range(2000, 2007))]
    directory.write("own", own)
    directory.settings["unseen"] = {"U": {"test": "own"}}
    assert directory.read(directory.prepare(), "test", "U") == own
    [table] = [block for block in directory.report() if isinstance(block, Table) and block.name == "unseen"]
    assert table.rows == [("de-en", "U", "10", "your own", "30.0%", "0.0%")]


def test_a_drawn_unseen_set_prefers_what_training_lacks_and_grows_at_its_end(directory):
    new = sentences(range(2000, 2015))
    directory.write("U", directory.read(directory.prepare(), "train")[:30] + new)
    directory.settings["unseen"] = {"U": {"train": "U"}}
    small, large = directory.prepare(), directory.prepare(test=20)
    assert set(directory.read(small, "test", "U")) < set(new) < set(directory.read(large, "test", "U"))
    assert directory.read(large, "test", "U")[:10] == directory.read(small, "test", "U")
    assert [data.pairs["de-en"].unseen["U"].texts["test"].leak for data in (small, large)] == [0, 0.25]
    with pytest.raises(UsageError, match=r"U de-en is too small: slice\.test asks for 46 pairs, but only 45"):
        directory.prepare(test=46)


def test_an_unseen_set_that_earlier_rules_drew_stays_beside_a_further_one(directory):
    directory.write("U", sentences(range(2000, 2100)))
    directory.settings["unseen"] = {"U": {"train": "U"}}
    stored = directory.prepare().model_dump()
    earlier = stored["pairs"]["de-en"]["unseen"]["U"]
    earlier["texts"]["test"] = stored["pairs"]["de-en"]["domains"]["A"]["texts"]["test"]  # Not what today's rules draw.
    earlier["version"] = 1
    directory.kept = kept = TrainedOn(directory.kept.study, Data.model_validate(stored))
    directory.move_and_lose_cache()
    directory.settings["unseen"]["V"] = {"train": "U"}
    assert directory.prepare().pairs["de-en"].unseen["U"] == kept.data.pairs["de-en"].unseen["U"]


def test_an_own_test_set_may_be_replaced_by_one_that_training_lacks(directory):
    directory.settings["domains"]["A"]["test"] = "own"
    directory.write("own", sentences(range(20)))
    first = directory.prepare()
    directory.write("own", sentences(range(2000, 2030)))
    replaced = directory.prepare()
    assert training_inputs(replaced) == training_inputs(first)
    assert directory.read(replaced, "test") == sentences(range(2000, 2030))
    assert "Your own test set of A was replaced" in directory.prose()

    directory.write("own", sentences(range(20)))
    assert directory.prepare() == first
    directory.write("own", sentences(range(20)) + directory.read(first, "train", "B")[:1])
    overlapping = directory.prepare()
    assert "overlaps with the training or validation text, in 1 of its pairs" in overlapping.why_cut_anew
    assert overlapping.pairs == directory.prepare_fresh().pairs


@pytest.mark.parametrize("name", ["format-1", "format-1-rules"])
def test_a_moved_directory_of_the_first_release_takes_an_unseen_corpus_but_no_larger_sets(tmp_path, name):
    out = unpack_stored(tmp_path, name)
    results = tagbench.load_results(out)
    kept = TrainedOn(results.study, results.data)
    shutil.rmtree(out / "cache")
    (out / "cache").mkdir()

    def prepare(override):
        study = tagbench.load_study(tmp_path / "study.yaml", [override])
        return prepare_data(study, results.blobs, out / "cache", silent, kept)

    finance = Path(results.study.domains["Finance"].train).name
    assert training_inputs(prepare(f"unseen.News={tmp_path / finance}"), SPLITS) == training_inputs(kept.data, SPLITS)
    assert "cut by an earlier release" in prepare("slice.test=11").why_cut_anew


def test_a_larger_test_set_and_a_further_unseen_corpus_train_nothing(tmp_path):
    out = tmp_path / "out"
    domains = {name: f"{name}.{{pair}}" for name in ("Finance", "Law")}
    tagbench.run(small_study(tmp_path, domains=domains, precision="fp32"), out, workers=1)
    done = {entry.job.id for entry in jobs(out, "done")}
    test = lines(out / "data/qaa-en/test.Law.en")

    changes = {"slice": {"train": 64, "valid": 8, "test": 20}, "unseen": {"Medicine": "Medicine.{pair}"}}
    tagbench.run(small_study(tmp_path, domains=domains, precision="fp32", **changes), out, workers=1)
    new = {entry.job.kind for entry in jobs(out, "done") if entry.job.id not in done}
    assert {"decode", "score"} <= new <= {"decode", "score", "attend"}
    assert lines(out / "data/qaa-en/test.Law.en")[:8] == test
    assert {len(lines(path)) for path in out.glob("outputs/**/test.Law.en")} == {20}
    page = (out / "report/index.html").read_text()
    assert "first cut with slice.valid 8 and slice.test 8" in page and "Medicine (unseen)" in page


def test_all_trains_on_every_pair_that_is_neither_held_out_nor_in_reserve(tmp_path):
    directory = Directory(tmp_path)
    directory.write("A", sentences(range(300)))
    directory.write("B", sentences(range(1000, 2000)))
    for reserve in (0, 100):
        sizes = directory.prepare_fresh(train="all", reserve=reserve).pairs["de-en"].sizes("train")
        for domain, corpus in (("A", 300), ("B", 1000)):
            left = corpus - 20 - reserve
            assert left - 3 * 0.02 * corpus <= sizes[domain] <= left  # Each held-out set may use up 2% more.
    with pytest.raises(UsageError, match="A de-en has 300 usable and distinct pairs, and none is left for training"):
        directory.prepare_fresh(train="all", reserve=290)


def test_with_all_a_test_set_grows_by_its_reserve_and_training_stays(directory):
    for key in ("monolingual", "synthetic"):  # Their text is trained on, so a test set cannot gain any of it.
        del directory.settings["domains"]["A"][key]
    directory.write("C", sentences(range(2000, 2100)))
    directory.settings["unseen"] = {"C": {"train": "C"}}
    first = directory.prepare(train="all", reserve=50)
    grown = directory.prepare(train="all", reserve=50, test=60)
    assert grown.why_cut_anew is None and grown.pairs["de-en"].sizes("test") == {"A": 60, "B": 60}
    trained = {pair for domain in "AB" for pair in directory.read(first, "train", domain)}
    assert trained == {pair for domain in "AB" for pair in directory.read(grown, "train", domain)}
    assert trained.isdisjoint(pair for domain in "AB" for pair in directory.read(grown, "test", domain))


def test_with_all_the_sizes_that_depend_on_the_training_pairs_are_checked_once_those_are_known(directory):
    directory.settings |= {"variants": ["clean"], "backtranslation": {"method": "nmt", "ratio": 0.1}}
    assert directory.prepare_fresh(train="all").pairs["de-en"].sizes("train")["A"] > 500
    directory.settings["backtranslation"]["ratio"] = 2
    with pytest.raises(UsageError, match=r"backtranslation\.ratio asks for 1,"):
        directory.prepare_fresh(train="all")
    directory.settings |= {"backtranslation": {}, "train": {"train_size": 700}}
    with pytest.raises(UsageError, match="train_size is 700, but no domain of de-en has over 5"):
        directory.prepare_fresh(train="all")
