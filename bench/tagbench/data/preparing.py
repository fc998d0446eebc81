"""Preparing a study's data. Each step uses what the directory or its cache has, and makes only what is missing.

1. The trained domains are cut into training, validation and test sets.
2. Monolingual and synthetic text is sampled, without the sentences of those validation and test sets.
3. Each unseen corpus gets its test set, which has no bearing on the steps before.
4. Subwords are learnt, and each variant's text is stored as token ids.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.extras import require
from tagbench.common.lines import as_bytes
from tagbench.common.progress import Progress
from tagbench.data.cache import Cache
from tagbench.data.cell_encoding import CellEncoder
from tagbench.data.corpus.monolingual import Supplement, sample_files
from tagbench.data.corpus.reading import Corpora
from tagbench.data.corpus.resizing import CannotResize
from tagbench.data.corpus.slices import HELD_OUT, DomainSlice, Slices
from tagbench.data.corpus.unseen import TrainingText
from tagbench.data.examples import Examples
from tagbench.data.kept import TrainedOn, slices_of_first_release
from tagbench.data.prepared import Data, PairData
from tagbench.data.slicing import corpora_of, locate_corpora, slice_sizes, trained_slices, unseen_slices
from tagbench.data.supplements import Sampler
from tagbench.data.word_vectors import store_word_vectors
from tagbench.evaluation.metrics.languages import check_scorable, stopwords
from tagbench.evaluation.metrics.names import CONTENT_METRICS
from tagbench.evaluation.metrics.scripts import check_names_a_language, check_script
from tagbench.study.schema import Split, Study, languages
from tagpool.blobs import Blobs, Digest

Supplements = dict[str, dict[str, Supplement]]  # By pair, then domain.


@contextmanager
def without_collections() -> Iterator[None]:
    """Pause the garbage collector. The millions of token lists hold no cycles, and it would take long to find that."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@without_collections()
def prepare_data(study: Study, blobs: Blobs, cache_folder: Path, progress: Progress, kept: TrainedOn | None) -> Data:
    """All data of a study. `kept` is what the directory has trained on, and is used again wherever it still serves."""
    _check_language_codes(study, kept)
    _check_requirements(study)
    return _Preparer(study, Cache(cache_folder, blobs), progress, kept).data()


def _scored_languages(study: Study, pair: str) -> list[str]:
    """The pair's target language, and its source language too if a reverse system translates into it."""
    source, target = languages(pair)
    if any(cell.backtranslation.method in ("nmt", "usmt") for cell in study.cells):
        return [target, source]
    return [target]


def _check_language_codes(study: Study, kept: TrainedOn | None) -> None:
    """Refuse a code such as `cn`, which chooses no tokenizer. A pair that the directory has may keep its name."""
    for pair in study.pairs:
        if kept and pair in kept.study.pairs:
            continue
        for language in _scored_languages(study, pair):
            check_names_a_language(language, f"pairs: in {pair},")


def _check_requirements(study: Study) -> None:
    """Refuse a study that lacks a package for scoring or back-translation, before any work is done."""
    for pair in study.pairs:
        check_scorable(languages(pair)[1], study.test_metrics)
        for language in _scored_languages(study, pair):
            check_scorable(language, ())
    if any(cell.backtranslation.method == "usmt" for cell in study.cells):
        require("usmt", "Unsupervised back-translation")


def _check_train_sizes(study: Study, slices: Slices) -> None:
    """Refuse a `train_size` that no domain can fill. With `slice.train: all`, that shows only now."""
    wanted = max(cell.train.train_size or 0 for cell in study.cells)
    for pair in study.pairs:
        largest = max(slices.train_sizes(pair).values())
        if wanted > largest:
            raise UsageError(f"train_size is {wanted:,}, but no domain of {pair} has over {largest:,} training pairs")


@dataclass(frozen=True)
class _Cut:
    """The slices of the trained domains, and where they come from."""

    slices: Slices  # Those that release 0.1.0 left in the cache include its unseen corpora.
    kept: TrainedOn | None = None  # The directory's data, if they are its slices.
    why_cut_anew: str | None = None


@dataclass(frozen=True)
class _Preparer:
    study: Study
    cache: Cache
    progress: Progress
    kept: TrainedOn | None

    def data(self) -> Data:
        study = self.study
        corpora = locate_corpora(study, self.progress)
        self.progress("Hashing the corpora", None)
        for corpus in corpora.values():
            self.cache.contents(corpus.files)

        cut = self._cut_trained_domains(corpora)
        self._check_scripts(cut.slices)
        _check_train_sizes(study, cut.slices)
        sampler = Sampler(study, cut.slices, cut.kept, self.cache, self.progress)
        supplements = {pair: {name: sampler.supplement(pair, name) for name in study.domains} for pair in study.pairs}
        unseen = {name: self._cut_unseen(name, corpora_of([name], corpora), cut, supplements) for name in study.unseen}
        for slices in unseen.values():
            self._check_scripts(slices)

        pairs = {}
        for pair in study.pairs:
            unseen_parts = {name: slices.pairs[pair][name] for name, slices in unseen.items()}
            pairs[pair] = self._pair_data(pair, cut.slices, unseen_parts, supplements[pair])
        return Data(
            pairs=pairs,
            sources={str(path): digest for path, digest in self.cache.sources.items()},
            earlier_sizes=cut.slices.earlier_sizes,
            why_cut_anew=cut.why_cut_anew,
        )

    def _cut_trained_domains(self, all_corpora: Corpora) -> _Cut:
        """The directory's own slices if they can serve, else those of release 0.1.0, else a new cut."""
        study, cache = self.study, self.cache
        corpora = corpora_of(study.domains, all_corpora)
        why_cut_anew = None
        if self.kept:
            try:
                if slices := self.kept.slices(study, corpora, cache, self.progress):
                    return _Cut(slices, kept=self.kept)
            except CannotResize as reason:
                why_cut_anew = f"the training slices would be cut anew, because {reason}"
            if slices := slices_of_first_release(study, all_corpora, cache):
                return _Cut(slices, why_cut_anew=why_cut_anew)
        slices = trained_slices(corpora, slice_sizes(study, study.domains), cache, self.progress)
        return _Cut(slices, why_cut_anew=why_cut_anew)

    def _check_scripts(self, slices: Slices) -> None:
        """Refuse test sets that are not in their language's script, since scoring would tokenise them wrongly."""
        for (pair, name), part in slices.parts.items():
            sentences = dict(zip(languages(pair), part.texts["test"].read(self.cache.blobs), strict=True))
            for language in _scored_languages(self.study, pair):
                check_script(language, sentences[language], f"the {language} side of {name} {pair}")

    def _cut_unseen(self, name: str, corpora: Corpora, cut: _Cut, supplements: Supplements) -> Slices:
        """Slices that have an unseen corpus's test set in each pair."""
        study = self.study
        if (study.pairs[0], name) in cut.slices.parts:
            return cut.slices
        if cut.kept and (slices := cut.kept.unseen(study, name, corpora, supplements, self.cache)):
            return slices
        training = {}
        for pair in study.pairs:
            texts = [cut.slices.pairs[pair][domain].texts["train"] for domain in study.domains]
            training[pair] = TrainingText(texts, sample_files(supplements[pair].values()))
        return unseen_slices(name, corpora, slice_sizes(study, [name]), training, self.cache, self.progress)

    def _pair_data(
        self, pair: str, slices: Slices, unseen: dict[str, DomainSlice], supplements: dict[str, Supplement]
    ) -> PairData:
        study, blobs = self.study, self.cache.blobs
        domains = {name: slices.pairs[pair][name] for name in study.domains}
        encoder = CellEncoder(
            study=study.with_train_sizes(slices.train_sizes(pair)),
            pair=pair,
            parts=domains | unseen,
            supplements=supplements,
            first_valid_sizes=_first_valid_sizes(slices, domains),
            kept=self.kept,
            cache=self.cache,
            progress=self.progress,
        )
        cells = {cell.encoding: cell for cell in study.cells}  # One for each distinct encoding.
        word_vectors = study.backtranslation.embeddings
        return PairData(
            domains=domains,
            unseen=unseen,
            pooled={split: _pooled(domains, split, blobs) for split in HELD_OUT},
            blanks={name: _blank_outputs(part, blobs) for name, part in domains.items()},
            stopwords=self._stopwords(pair),
            embeddings=store_word_vectors(word_vectors, pair, self.cache) if word_vectors else None,
            encodings={name: encoder.encoding(cell) for name, cell in cells.items()},
            supplements=supplements,
        )

    def _stopwords(self, pair: str) -> Digest | None:
        """The target language's stop words, if the study scores content words."""
        if not set(CONTENT_METRICS) <= set(self.study.test_metrics):
            return None
        return self.cache.blobs.write(as_bytes(stopwords(languages(pair)[1], self.study.stopwords)))


def _first_valid_sizes(slices: Slices, domains: dict[str, DomainSlice]) -> dict[str, int]:
    """For each drawn validation set that has grown, its size at the first cut."""
    if not slices.earlier_sizes:
        return {}
    sizes = {}
    for name, first_size in slices.earlier_sizes[0].valid.items():
        valid = domains[name].texts["valid"]
        if not valid.own and valid.size > first_size:
            sizes[name] = first_size
    return sizes


def _pooled(domains: dict[str, DomainSlice], split: Split, blobs: Blobs) -> Examples:
    """One split of all domains, one after another, as lines of text."""
    texts = [part.texts[split] for part in domains.values()]
    return Examples(
        source=blobs.write(b"".join(blobs.read(text.source) for text in texts)),
        target=blobs.write(b"".join(blobs.read(text.target) for text in texts)),
    )


def _blank_outputs(part: DomainSlice, blobs: Blobs) -> dict[Split, Digest]:
    """For each held-out set, a file with as many lines, all of them empty."""
    return {split: blobs.write(b"\n" * part.texts[split].size) for split in HELD_OUT}
