"""The list of the files that `keep_weights: chosen` has removed.

It tells them from files that were lost: `run` makes a lost file again by itself, and a removed one only if it is asked.
"""

from pydantic import TypeAdapter, ValidationError

from tagbench.common.errors import UsageError
from tagbench.common.files import write_file
from tagbench.store.layout import Layout
from tagpool.blobs import Digest

# For each file, the serial number of the ledger's last result when it was removed. A later result can bring it back.
Removed = dict[Digest, int]

_JSON = TypeAdapter(Removed)


def read_removed(layout: Layout) -> Removed:
    try:
        return _JSON.validate_json(layout.removed.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise UsageError(
            f"{layout.removed} is damaged: restore it from a copy, or delete it. Without it, `run` takes removed "
            "weights for lost, and trains them again wherever they are needed"
        ) from None


def write_removed(layout: Layout, removed: Removed) -> None:
    write_file(layout.removed, _JSON.dump_json(removed))
