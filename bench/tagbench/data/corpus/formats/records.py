"""Records with a key for each language, as Hugging Face's data sets have them: JSON, JSON lines and Parquet."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

from tagbench.common.errors import UsageError
from tagbench.common.lines import File, read_lines
from tagbench.data.corpus.formats import columns, headings
from tagbench.data.corpus.formats.headings import Positions
from tagbench.data.corpus.formats.order import Order
from tagbench.data.corpus.formats.rows import NotParallel, Row

PARQUET_BATCH = 4096  # Records in memory at a time.
KEYS_SHOWN = 12


def json_lines(file: File) -> Iterator[Any]:
    """A record on each line."""
    for number, line in enumerate(file.lines(), 1):
        if text := line.removeprefix("\ufeff").strip():
            try:
                yield json.loads(text)
            except (ValueError, RecursionError) as error:
                raise UsageError(f"{file}, line {number:,}: not a JSON record on one line: {error}") from None


def json_document(file: File) -> Iterator[Any]:
    """A list of records, alone or in an object, which is read into memory whole. Or JSON lines in a `.json`."""
    if _is_json_lines(file):
        yield from json_lines(file)
        return
    try:
        document = json.loads(b"".join(file.chunks()))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid JSON: {error}") from None
    if isinstance(document, list):
        yield from document
        return
    values = document.values() if isinstance(document, dict) else []
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) > 1:
        raise NotParallel(f"{file} holds {len(lists)} lists of records: save each as a file of its own")
    yield from lists[0] if lists else [document]


def _is_json_lines(file: File) -> bool:
    """Whether the first line is a whole record, and more follows."""
    try:
        first, _ = islice(filter(str.strip, read_lines(file.chunks(), str(file))), 2)
        return isinstance(json.loads(first.removeprefix("\ufeff")), dict)
    except (ValueError, RecursionError, UsageError):
        return False


def parquet(file: File) -> Iterator[Any]:
    """A record for each row."""
    import pyarrow
    import pyarrow.parquet

    with ExitStack() as stack:
        if file.member or file.path.suffix.lower() == ".gz":  # Parquet is read from its end, so must be unpacked.
            unpacked = stack.enter_context(tempfile.TemporaryFile())
            unpacked.writelines(file.chunks())
            source: object = unpacked
        else:
            source = file.path
        try:
            for batch in stack.enter_context(pyarrow.parquet.ParquetFile(source)).iter_batches(PARQUET_BATCH):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise UsageError(f"{file} cannot be read as Parquet: {error}") from None


class _Keys(NamedTuple):
    """Where a record has its source and its target."""

    source: str
    target: str
    is_assumed: bool = False  # Whether nothing says which of the two is which language.
    codes: tuple[str | None, ...] = ()  # Keys such as `source_lang`, which give the languages of the two.


@dataclass(frozen=True)
class Records:
    """A row for each record. It is empty where the record lacks one of the languages."""

    files: tuple[File]
    order: Order
    read: Callable[[File], Iterator[Any]]

    @cached_property
    def order_is_assumed(self) -> bool:
        """Whether the keys are only `source` and `target`, and nothing says which language each is."""
        for record in self.read(self.files[0]):
            if keys := self._choose_keys(tuple(_texts(record))):
                return keys.is_assumed
        return False

    def rows(self) -> Iterator[Row]:
        choose_keys = cache(self._choose_keys)
        seen: set[str] = set()
        found = False
        for number, record in enumerate(self.read(self.files[0]), 1):
            texts = _texts(record)
            keys = choose_keys(tuple(texts))
            pair = _pair_at(keys, texts, self.order.languages) if keys else None
            if pair:
                found = True
                yield self._checked(pair[0], number), self._checked(pair[1], number), ""
            else:
                seen.update(texts)
                yield "", "", ""
        if not found:
            source, target = self.order.languages
            shown = sorted(seen - self._keys_without_text)[:KEYS_SHOWN]
            raise NotParallel(
                f'{self.files[0]} has no record like {{"translation": {{"{source}": "...", "{target}": "..."}}}}: '
                f"its keys with text are {', '.join(shown) or 'none'}"
            )

    @cached_property
    def _sample(self) -> dict[str, list[str]]:
        """By key, the strings of the first records, without the empty ones."""
        strings: dict[str, list[str]] = {}
        for record in islice(self.read(self.files[0]), columns.SAMPLE_ROWS):
            for key, text in _texts(record).items():
                if text.strip():
                    strings.setdefault(key, []).append(text.strip())
        return strings

    @cached_property
    def _keys_without_text(self) -> set[str]:
        """The keys of ids, scores and the like, which never stand for a language."""
        with_text = columns.with_text(dict(enumerate(self._sample)), dict(enumerate(self._sample.values())))
        return set(self._sample) - set(with_text.values())

    @cached_property
    def _keys_of_sentences(self) -> set[str]:
        """The keys whose text differs between most records, as that of a label such as `domain` does not."""
        varied = {key for key, texts in self._sample.items() if len(set(texts)) > len(texts) / 2}
        return varied - self._keys_without_text

    def _choose_keys(self, keys: Sequence[str]) -> _Keys | None:
        """The keys of the source and the target, if a record with these keys has both."""
        file, languages = self.files[0], self.order.languages
        named = {position: key for position, key in enumerate(keys) if key not in self._keys_without_text}
        if positions := headings.by_language(named, languages, file):
            return _Keys(keys[positions[0]], keys[positions[1]])
        if roles := headings.by_role(named):
            return self._keys_by_role(keys, roles)

        # A key that is no known language counts only where the file has no third one that could be the text.
        if len(self._keys_of_sentences) == 2:
            named = {position: key for position, key in named.items() if key in self._keys_of_sentences}
            if positions := headings.by_partial_names(named, languages):
                return _Keys(keys[positions[0]], keys[positions[1]])
        return None

    def _keys_by_role(self, keys: Sequence[str], roles: Positions) -> _Keys:
        """The keys of a record that has `source` and `target`, or the like, at the positions `roles`."""
        if code_positions := headings.of_language_codes(dict(enumerate(keys))):
            codes = tuple(None if position is None else keys[position] for position in code_positions)
            return _Keys(keys[roles[0]], keys[roles[1]], codes=codes)
        if len(self.order.columns) > 2:
            raise UsageError(f"{self.files[0]}: columns must be two languages, the source key's and the target's")
        (source, target), is_assumed = self.order.arrange(roles)
        return _Keys(keys[source], keys[target], is_assumed)

    def _checked(self, text: str, number: int) -> str:
        """JSON can escape half of a surrogate pair, which is no character."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            half = ascii(text[error.start])
            raise UsageError(f"{self.files[0]}, record {number:,}: {half} is half a character: remove it") from None
        return text


def _pair_at(keys: _Keys, texts: Mapping[str, str], languages: tuple[str, str]) -> tuple[str, str] | None:
    """A record's source and target. None if its own language codes are those of another pair."""
    pair = texts[keys.source], texts[keys.target]
    if not keys.codes:
        return pair
    codes = tuple("" if key is None else texts[key] for key in keys.codes)
    if positions := headings.by_language_codes(codes, languages):
        return pair[positions[0]], pair[positions[1]]
    return None


def _texts(record: Any) -> dict[str, str]:
    """A record's strings by key: those under `translation`, if it has that, or else its own."""
    if not isinstance(record, dict):
        return {}
    nested = record.get("translation", record.get("translations"))
    if isinstance(nested, dict):
        record = nested
    languages, translations = record.get("language"), record.get("translation")
    if isinstance(languages, list) and isinstance(translations, list):  # Where languages vary between records.
        record = dict(zip(map(str, languages), translations, strict=False))
    return {key: text for key, text in record.items() if isinstance(text, str)}
