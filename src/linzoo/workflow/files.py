"""Writing a file so that a failure or a kill leaves the old one whole."""

__all__ = ["atomic_write", "check_writable"]

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linzoo.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would replace, with links followed; or an `InputError`."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file's name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: create the folder {target.parent} first.")
    if not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")
    return target


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error."""
    target = check_writable(path)
    try:
        # Beside the target, since a rename is atomic only within one file system.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".linzoo-") as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
