"""Making a library's message fit for a public bug report."""

import getpass
import re
import socket
from contextlib import suppress
from pathlib import Path

_FOLDERS = re.compile(r"""(?<![\w/])~?/(?:[^\s/'"]+/)+""")


def anonymous(message: str) -> str:
    """The message's first line, without the folders of its paths and the names of the user and the machine."""
    text = message.strip().partition("\n")[0]
    host = socket.gethostname()
    names = {host: "HOST", host.partition(".")[0]: "HOST"}
    with suppress(KeyError, OSError, RuntimeError):  # A container's user may have neither a name nor a home.
        names[getpass.getuser()] = "USER"
        if Path.home().name:
            text = text.replace(str(Path.home()), "~")
    text = _FOLDERS.sub(".../", text)
    for name, placeholder in names.items():
        if name:
            text = re.sub(rf"\b{re.escape(name)}\b", placeholder, text)
    return text
