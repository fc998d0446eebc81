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

CHUNK = 2**22
MAX_LINE = 2**20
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
        try:
            with ExitStack() as stack:
                packed = stack.enter_context(self.path.open("rb"))
                stream: IO[bytes] | gzip.GzipFile = packed
                start = unpacked = 0
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(packed))
                    info = archive.getinfo(self.member)
                    self._check_size(info.file_size, info.compress_size)
                    stream, start = stack.enter_context(archive.open(info)), info.header_offset
                elif self.path.suffix.lower() == ".gz":
                    stream = stack.enter_context(gzip.GzipFile(fileobj=packed))
                while chunk := stream.read(CHUNK):
                    unpacked += len(chunk)
                    self._check_size(unpacked, packed.tell() - start)
                    yield chunk
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"{self} cannot be read: {error}") from None

    def _check_size(self, unpacked: int, packed: int) -> None:
        if unpacked > MAX_UNPACKED:
            raise UsageError(f"{self} unpacks to over {MAX_UNPACKED >> 30} GiB, the limit for a file")
        if unpacked >= CHUNK and unpacked > MAX_EXPANSION * packed:
            raise UsageError(f"{self} unpacks to over {MAX_EXPANSION} times its size: if it is text, unpack it")

    def lines(self) -> Iterator[str]:
        return read_lines(self.chunks(), str(self))


def read_lines(chunks: Iterable[bytes], name: str) -> Iterator[str]:
    """Only a line feed ends a line. Python's own readers also split at CR, U+0085 or U+2028."""
    rest, number = b"", 0
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            number += 1
            yield _decode(line, name, number)
        if len(rest) > MAX_LINE:
            break
    if not number and rest.count(b"\r") > 2:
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
    """Composed accents, single spaces and no byte-order mark: the same however the file was saved."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def as_bytes(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def as_lines(content: bytes) -> list[str]:
    """The inverse of `as_bytes`."""
    return content.decode().split("\n")[:-1]
