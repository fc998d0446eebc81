"""Grouping corpora into domains, so that `train`, `dev` and `test` files make one domain with its own held-out sets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tagbench.cli.init.corpus_paths import CorpusPath, read_path
from tagbench.cli.init.folders import corpora_under, domain_folders
from tagbench.cli.init.places import place_of
from tagbench.common.errors import UsageError
from tagbench.study.schema import SPLITS, Split


@dataclass(frozen=True)
class Domain:
    """A domain's name, and the place of each split that it has files for."""

    name: str  # As the files or their folder spell it.
    places: dict[Split, Path]  # Always has `train`.


def find_domains(paths: Sequence[Path], pair: str) -> list[Domain]:
    """The domains that these files and folders hold."""
    if len(paths) == 1 and paths[0].is_file():
        corpus = read_path(place_of(paths[0], pair), pair)
        if corpus.split != "train":  # A file that is named alone is the corpus, even as `test.tsv`.
            return [_domain_of_one(corpus)]

    subfolders = _subfolders_that_name_domains(paths, pair)
    named_files = {place_of(path, pair) for path in paths if not path.is_dir()}
    domains = []
    for folder, corpora in _corpora_by_folder(paths, pair).items():
        _check_beside_train(corpora, named_files)
        found = _domains_of(corpora)
        if folder in subfolders and len(found) == 1:
            found = [Domain(folder.name, found[0].places)]
        domains += found
    return domains


def _corpora_by_folder(paths: Sequence[Path], pair: str) -> dict[Path, list[CorpusPath]]:
    """The corpora that these files and folders hold, each once."""
    corpora = []
    for path in paths:
        if path.is_dir():
            corpora += corpora_under(path, pair)
        else:
            corpora.append(read_path(place_of(path, pair), pair))
    by_folder: dict[Path, list[CorpusPath]] = {}
    for corpus in dict.fromkeys(corpora):
        by_folder.setdefault(corpus.folder, []).append(corpus)
    return by_folder


def _subfolders_that_name_domains(paths: Sequence[Path], pair: str) -> set[Path]:
    """The folders below those that were given. One that holds a single domain gives it its name."""
    given = {path.resolve() if path.is_dir() else path.parent.resolve() for path in paths}
    subfolders: set[Path] = set()
    for folder in given:
        if folder.is_dir():
            subfolders.update(domain_folders(folder, pair))
    return subfolders - given


def _check_beside_train(corpora: Sequence[CorpusPath], named_files: Collection[Path]) -> None:
    """Refuse a corpus such as `blind` beside a plain `train`, unless the user names it: it may be a held-out set."""
    plain_train = [corpus for corpus in corpora if corpus.split == "train" and not corpus.title]
    if not plain_train:
        return
    for corpus in corpora:
        if corpus.title and not corpus.split and corpus.place not in named_files:
            raise UsageError(
                f"{corpus.place} lies beside {plain_train[0].place}, and may be a held-out set or another domain: "
                "name the files to use, or rename it to valid or test"
            )


def _domains_of(corpora: Sequence[CorpusPath]) -> list[Domain]:
    """The domains of one folder. Corpora of one title are one domain if any of them is named for a split."""
    if not _has_splits(corpora):
        return [_domain_of_one(corpus) for corpus in corpora]
    groups = _group_by_title(corpora)
    domains: list[Domain] = []
    for group in groups:
        if any(corpus.split for corpus in group):
            name = _name_of(group, is_only_domain=len(groups) == 1)
            domains.append(Domain(name, _places_by_split(group)))
        else:
            domains += [_domain_of_one(corpus) for corpus in group]
    return domains


def _has_splits(corpora: Sequence[CorpusPath]) -> bool:
    """Whether any corpus is a split of a domain. `Blood-test.tsv` beside `Law.tmx` and `News.tmx` is none."""
    named_for_split = [corpus for corpus in corpora if corpus.split]
    if len(named_for_split) != 1:
        return bool(named_for_split)
    [only] = named_for_split
    if only.split == "train" or not only.title:
        return True
    other_titles = {corpus.title.lower() for corpus in corpora if corpus is not only}
    return only.title.lower() in other_titles


def _group_by_title(corpora: Sequence[CorpusPath]) -> list[list[CorpusPath]]:
    """The corpora of each title. If only one title has training text, `dev` and `test.tok` belong to it."""
    training_titles = {corpus.title.lower() for corpus in corpora if corpus.split in (None, "train")}
    groups: dict[str, list[CorpusPath]] = {}
    for corpus in corpora:
        title = corpus.title.lower()
        if corpus.starts_with_split and len(training_titles) == 1:
            [title] = training_titles
        groups.setdefault(title, []).append(corpus)
    return list(groups.values())


def _domain_of_one(corpus: CorpusPath) -> Domain:
    """A domain whose splits are all cut from this corpus, named by what comes before the first dot."""
    name = corpus.place.name.partition(".")[0]
    return Domain(name, {"train": corpus.place})


def _name_of(group: Sequence[CorpusPath], is_only_domain: bool) -> str:
    """The name of a domain with splits: `EMEA` for both `EMEA.train` and `EMEA/train.tok`."""
    first = group[0]
    if first.title and not is_only_domain:
        return first.title
    if all(corpus.title and not corpus.starts_with_split for corpus in group):
        return first.title
    return first.folder.name


def _places_by_split(group: Sequence[CorpusPath]) -> dict[Split, Path]:
    """The place of each split of one domain. There must be a training corpus, and no two places for one split."""
    places: dict[Split, Path] = {}
    for split in SPLITS:
        found = [corpus.place for corpus in group if _split_within(group, corpus) == split]
        if len(found) > 1:
            raise UsageError(
                f"{' and '.join(map(str, found))} could each be the {split} set of one domain: "
                "name the files to use, or join them"
            )
        if found:
            places[split] = found[0]
    if "train" not in places:
        raise UsageError(
            f"{group[0].place} is named as a held-out set, but no training corpus of its name is beside it: "
            "name the files to use, or rename it"
        )
    return places


def _split_within(group: Sequence[CorpusPath], corpus: CorpusPath) -> Split:
    """The split that a corpus serves in its domain. `eval` is the test set, or the validation set beside `test`."""
    if corpus.split is None:
        return "train"
    if corpus.split == "eval":
        has_test = any(other.split == "test" for other in group)
        return "valid" if has_test else "test"
    return corpus.split
