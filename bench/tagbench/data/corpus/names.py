"""The languages in the names of files and folders, however they are spelled."""

import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tagbench.common.errors import UsageError
from tagbench.common.languages import base_language, distance, labels_of, split_camel_case
from tagbench.common.lines import File

MAX_LABEL_WORDS = 3  # As in zh-Hant-TW.
LINKS = {"to", "2"}  # As in en2de and English_to_German.
NAMING_FOLDERS = 3  # So many folders above a file may name its pair, as in `en-de/EMEA/train/a.tsv`.

_WORD = re.compile(r"[^\W\d_]+|\d+")


def _words(name: str) -> list[str]:
    """The runs of letters and of digits in a name: `wmt`, `14`, `En` and `De` for `wmt14.EnDe`."""
    return _WORD.findall(split_camel_case(name))


def source_comes_first(name: str, languages: tuple[str, str]) -> bool | None:
    """For de-en, true of `a.de-en.tsv`, false of `ende.tsv` or `English to German.csv`, and None of `a.tsv`.

    Where a name gives the two languages more than once, the last time counts.
    """
    source, target = map(base_language, languages)
    if source == target:  # Only the region or the script tells them apart.
        source, target = languages
    words = _words(name)
    for start in reversed(range(len(words))):
        if _pair_ends(words, start, source, target):
            return True
        if _pair_ends(words, start, target, source):
            return False
    return None


def is_pair(text: str, languages: tuple[str, str]) -> bool:
    """Whether the text is the two languages, either way round, and nothing else."""
    words = _words(text)
    source, target = languages
    return len(words) in _pair_ends(words, 0, source, target) + _pair_ends(words, 0, target, source)


def without_pair(words: Sequence[str], languages: tuple[str, str]) -> list[str]:
    """The words of a name, but for those that give the two languages."""
    for start in range(len(words)):
        for end in range(len(words), start, -1):
            if is_pair("_".join(words[start:end]), languages):
                return [*words[:start], *words[end:]]
    return list(words)


def _pair_ends(words: Sequence[str], start: int, first: str, second: str) -> list[int]:
    """Where the words from `start` may end, if they are a label of the first language and then one of the second."""
    ends = []
    if start < len(words) and _joins_labels(words[start], first, second):
        ends.append(start + 1)
    for middle in _label_ends(words, start, first, second):
        ends += _label_ends(words, middle, second, first)
        if middle < len(words) and words[middle].lower() in LINKS:
            ends += _label_ends(words, middle + 1, second, first)
    return ends


def _joins_labels(word: str, first: str, second: str) -> bool:
    """Whether one word is a label of the first language and then one of the second, as `ende` and `engdeu` are."""
    for middle in range(2, len(word) - 1):
        if labels_of(first, [word[:middle]], second) and labels_of(second, [word[middle:]], first):
            return True
    return False


def _label_ends(words: Sequence[str], start: int, language: str, other: str) -> list[int]:
    ends = range(start + 1, min(start + MAX_LABEL_WORDS, len(words)) + 1)
    return [end for end in ends if labels_of(language, ["_".join(words[start:end])], other)]


def file_has_source_first(file: File, languages: tuple[str, str]) -> bool | None:
    """The order that a file's name gives, or else that of the zip or the nearest folder that it is in."""
    folders = Path(os.path.normpath(file.path)).parent.parts[-NAMING_FOLDERS:]
    names = [*folders, file.path.name, *Path(file.member or "").parts]
    if _is_flash_cards(names[-1], languages):
        return base_language(languages[0]) == "en"
    for name in reversed(names):
        if (order := source_comes_first(name, languages)) is not None:
            return order
    return None


def _is_flash_cards(name: str, languages: tuple[str, str]) -> bool:
    """Tatoeba's flash cards have English first, although they come as `deu.txt` in `deu-eng.zip`."""
    match = re.fullmatch(r"([a-z]{3})\.txt", name)
    return match is not None and {base_language(match[1]), "en"} == set(map(base_language, languages))


def split_suffix(name: str) -> tuple[str, str]:
    """A one-language file's prefix and its language's label: `a` and `de` for `a.de`, `a.de.gz` or `a.de.txt`."""
    prefix, _, label = name.removesuffix(".gz").removesuffix(".txt").rpartition(".")
    return prefix, label


def name_in_language(prefix: str, names: Sequence[str], language: str, other: str) -> str | None:
    """Which of these names is the prefix with a suffix for the language. `other` is the pair's other language."""
    for name in (f"{prefix}.{language}", f"{prefix}.{language}.gz"):
        if name in names:
            return name
    candidates = [name for name in sorted(names) if split_suffix(name)[0] == prefix]
    candidates = [name for name in candidates if not (name.endswith(".gz") and name[:-3] in candidates)]
    closest = labels_of(language, [split_suffix(name)[1] for name in candidates], other)
    if len(closest) > 1:
        found = " and ".join(candidates[position] for position in closest)
        raise UsageError(f"{found} both stand for {language}: write the pair as one of them spells it")
    return candidates[closest[0]] if closest else None


def file_with_suffix(prefix: Path, suffix: str) -> File | None:
    """The file with exactly this suffix, plain or gzipped."""
    for path in (Path(f"{prefix}.{suffix}"), Path(f"{prefix}.{suffix}.gz")):
        if path.is_file():
            return File(path)
    return None


def file_in_language(prefix: Path, language: str, other: str) -> File | None:
    """The file on disk that is the prefix with a suffix for the language: `a.de`, or else `a.deu` or `a.de-DE`."""
    paths = prefix.parent.glob(f"{glob.escape(prefix.name)}.*")
    name = name_in_language(str(prefix), [str(path) for path in paths if path.is_file()], language, other)
    return File(Path(name)) if name else None


def is_spelling_of(language: str) -> Callable[[str], bool]:
    """A test of whether a part of a name stands for the language."""
    return lambda label: distance(language, label) is not None


def fillings(place: str, placeholders: Mapping[str, Callable[[str], bool]]) -> list[tuple[Path, dict[str, str]]]:
    """The files and prefixes on disk that fit a place with placeholders, each with what stands for those.

    Each placeholder comes with a test of what may stand for it.
    """
    parts = re.split(f"({'|'.join(map(re.escape, placeholders))})", str(Path(place)))
    used = parts[1::2]
    if not used:
        return []
    wildcards = "".join("?*" if part in placeholders else glob.escape(part) for part in parts)
    label = r"([^./]+?)"
    pattern = "".join(label if part in placeholders else re.escape(part) for part in parts)
    found = {}
    for path in sorted(glob.glob(wildcards) + glob.glob(f"{wildcards}.*")):  # noqa: PTH207
        match = re.match(rf"{pattern}(?=\.|$)", path)
        if match and all(placeholders[name](text) for name, text in zip(used, match.groups(), strict=True)):
            found[Path(match[0])] = dict(zip(used, match.groups(), strict=True))
    return list(found.items())


def file_with_language(place: str, language: str) -> File | None:
    """The file at a place with `{language}` in it, as the study spells the language or else in another spelling."""
    as_written = Path(place.replace("{language}", language))
    if as_written.is_file():
        return File(as_written)
    paths = [path for path, _ in fillings(place, {"{language}": is_spelling_of(language)}) if path.is_file()]
    if len(paths) > 1:
        raise UsageError(f"{' and '.join(map(str, paths))} both stand for {language}: write the pair as one spells it")
    return File(paths[0]) if paths else None
