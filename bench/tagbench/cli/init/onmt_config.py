"""Reading a config of `onmt_train`."""

from pathlib import Path
from typing import Any, NamedTuple

from tagbench.common.errors import UsageError
from tagbench.study.file import read_text
from tagbench.study.onmt_names import OLD_NAMES, onmt_names
from tagbench.study.reader import Reader

UNSET = "-1"  # OpenNMT's value for a size that is left to other options.


class OnmtConfig(NamedTuple):
    """A config's options, of which each scalar is still text."""

    path: Path
    options: dict[str, Any]
    origins: dict[str, str]  # Where each option was written, as in `config.yaml, line 5`.


def read_onmt_config(path: Path) -> OnmtConfig:
    if not path.is_file():
        raise UsageError(f"{path}: no such file")
    reader = Reader()
    written = reader.read(read_text(path), str(path))
    if not isinstance(written, dict) or onmt_names().isdisjoint(written):
        raise UsageError(f"{path} is not a config of onmt_train: it has none of OpenNMT-py's options")
    if isinstance(written.get("training"), dict) or isinstance(written.get("model"), dict):
        raise UsageError(f"{path} has sections, as Eole's configs and studies do: OpenNMT-py's options stand in none")
    options, origins = {}, {}
    for written_name, value in written.items():
        if value == UNSET:
            continue
        name = str(OLD_NAMES.get(written_name, written_name))
        options[name] = value
        origins[name] = reader.origins[written_name,]
    return OnmtConfig(path, options, origins)
