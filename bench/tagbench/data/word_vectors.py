"""Copying the user's word vectors, from which unsupervised back-translation can start, into the store of blobs."""

import re
from itertools import islice

from tagbench.common.errors import UsageError
from tagbench.common.lines import File
from tagbench.data.cache import Cache, Stored
from tagbench.data.corpus.names import file_with_language
from tagbench.data.examples import Examples
from tagbench.study.schema import languages
from tagpool.blobs import Blobs, Digest

_ENDS_IN_TWO_NUMBERS = re.compile(r"\S.*?(\s+[-+\d.][-+\d.eE]*){2}\s*")


def store_word_vectors(place: str, pair: str, cache: Cache) -> Examples:
    """The files of a pair's source and target language. `place` is their path, with `{language}` in it."""
    source, target = languages(pair)
    return Examples(source=_store(place, source, cache), target=_store(place, target, cache))


def _store(place: str, language: str, cache: Cache) -> Digest:
    file = file_with_language(place, language)
    if file is None:
        raise UsageError(f"{place.replace('{language}', language)}: no such file of embeddings")
    return cache.get(Stored, cache.contents([file]), lambda: _checked_copy(file, cache.blobs)).digest


def _checked_copy(file: File, blobs: Blobs) -> Stored:
    """Copy a file, after a look at its start has shown that it is of the right kind. Its first line may be a header."""
    for line in islice(file.lines(), 1, 3):
        if not _ENDS_IN_TWO_NUMBERS.fullmatch(line[-200:].lstrip()):
            raise UsageError(f"{file} is not word vectors as text, with a word and its numbers on each line")
    with blobs.scratch() as folder:
        with (folder / "vectors").open("wb") as copy:
            copy.writelines(file.chunks())
        return Stored(digest=blobs.take(folder / "vectors"))
