"""Reading plain, gzipped and zipped files as a stream of lines, within limits."""

import gzip
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tagbench.common.errors import UsageError

CHUNK = 2**22  # Bytes that are read at a time.
MAX_LINE = 2**20  # Bytes.
MAX_UNPACKED = 2**37  # 128 GiB for each file
MAX_EXPANSION = 200  # Text packs to about a third; EMEA, which is mostly repeats, to about a tenth.


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    def chunks(self) -> Iterator[bytes]:
        """The unpacked content, a piece at a time."""
        try:
            with ExitStack() as stack:
                packed = stack.enter_context(self.path.open("rb"))
                stream, start = self._unpacking(packed, stack)
                unpacked_size = 0
                while chunk := stream.read(CHUNK):
                    unpacked_size += len(chunk)
                    self._check_size(unpacked_size, packed.tell() - start)
                    yield chunk
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"{self} cannot be read: {error}") from None

    def _unpacking(self, packed: IO[bytes], stack: ExitStack) -> tuple[IO[bytes] | gzip.GzipFile, int]:
        """A stream of the unpacked content, which `stack` closes, and where the content starts in the file."""
        if self.member:
            archive = stack.enter_context(zipfile.ZipFile(packed))
            info = archive.getinfo(self.member)
            self._check_size(info.file_size, info.compress_size)
            return stack.enter_context(archive.open(info)), info.header_offset
        if self.path.suffix.lower() == ".gz":
            return stack.enter_context(gzip.GzipFile(fileobj=packed)), 0
        return packed, 0

    def _check_size(self, unpacked: int, packed: int) -> None:
        """Refuse a file that unpacks to too much, or to far more than text would."""
        if unpacked > MAX_UNPACKED:
            raise UsageError(f"{self} unpacks to over {MAX_UNPACKED >> 30} GiB, the limit for a file")
        if unpacked >= CHUNK and unpacked > MAX_EXPANSION * packed:
            raise UsageError(f"{self} unpacks to over {MAX_EXPANSION} times its size: if it is text, unpack it")

    def lines(self) -> Iterator[str]:
        """The decoded lines, without their line feeds."""
        return read_lines(self.chunks(), str(self))


def read_lines(chunks: Iterable[bytes], name: str) -> Iterator[str]:
    """The lines of UTF-8 text that comes in chunks. Messages call it `name`.

    Only a line feed ends a line. Python's own readers also split at CR, U+0085 or U+2028, which would shift one side
    of a parallel corpus against the other.
    """
    rest = b""  # The start of a line whose end has not been read yet.
    number = 0
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            number += 1
            yield _decode(line, name, number)
        if len(rest) > MAX_LINE:
            break  # Decoding it, below, raises the error.
    if number == 0 and rest.count(b"\r") > 2:
        raise UsageError(f"{name} ends its lines with CR alone: save it with Unix or Windows line ends")
    if rest:
        yield _decode(rest, name, number + 1)


def _decode(line: bytes, name: str, number: int) -> str:
    if len(line) > MAX_LINE:
        raise UsageError(f"{name}, line {number:,}: over {MAX_LINE:,} bytes; put one sentence on each line")
    try:
        return line.decode()
    except UnicodeDecodeError as error:
        byte = line[error.start]
        raise UsageError(f"{name}, line {number:,}: byte {byte:#04x} is not UTF-8: save it as UTF-8") from None


def tidy(text: str) -> str:
    """The text with composed accents, single spaces and no byte-order mark, and so the same however it was saved."""
    composed = unicodedata.normalize("NFC", text.replace("\ufeff", ""))
    return " ".join(composed.split())


def as_bytes(lines: Iterable[str]) -> bytes:
    """The content of a UTF-8 file with these lines."""
    return "".join(f"{line}\n" for line in lines).encode()


def as_lines(content: bytes) -> list[str]:
    """The inverse of `as_bytes`."""
    return content.decode().split("\n")[:-1]
