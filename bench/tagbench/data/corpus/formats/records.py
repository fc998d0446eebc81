"""Records with a key for each language, as Hugging Face's data sets have them: JSON, JSON lines and Parquet."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Any

from tagbench.common.errors import UsageError
from tagbench.common.lines import File, read_lines
from tagbench.data.corpus.formats import headings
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
            keys, is_assumed = self._choose_keys(tuple(_texts(record)))
            if keys:
                return is_assumed
        return False

    def rows(self) -> Iterator[Row]:
        choose_keys = cache(self._choose_keys)
        seen: set[str] = set()
        found = False
        for number, record in enumerate(self.read(self.files[0]), 1):
            texts = _texts(record)
            keys, _ = choose_keys(tuple(texts))
            if keys:
                found = True
                yield self._checked(texts[keys[0]], number), self._checked(texts[keys[1]], number), ""
            else:
                seen.update(texts)
                yield "", "", ""
        if not found:
            source, target = self.order.languages
            raise NotParallel(
                f'{self.files[0]} has no record like {{"translation": {{"{source}": "...", "{target}": "..."}}}}: '
                f"its keys with text are {', '.join(sorted(seen)[:KEYS_SHOWN]) or 'none'}"
            )

    def _choose_keys(self, keys: Sequence[str]) -> tuple[tuple[str, str] | None, bool]:
        """The source's and the target's key, if the record has both, and whether their order is assumed."""
        named = dict(enumerate(keys))
        is_assumed = False
        positions = headings.by_language(named, self.order.languages, self.files[0])
        if not positions and (roles := headings.by_role(named)):
            if len(self.order.columns) > 2:
                raise UsageError(f"{self.files[0]}: columns must be two languages, the source key's and the target's")
            positions, is_assumed = self.order.arrange(roles)
        if not positions:
            return None, False
        return (keys[positions[0]], keys[positions[1]]), is_assumed

    def _checked(self, text: str, number: int) -> str:
        """JSON can escape half of a surrogate pair, which is no character."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            half = ascii(text[error.start])
            raise UsageError(f"{self.files[0]}, record {number:,}: {half} is half a character: remove it") from None
        return text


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
