import subprocess
import sys

import pytest

import linzoo as lz
from linzoo.workflow.files import atomic_write


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.txt").write_text("old")
    return path


def test_a_failure_leaves_the_old_file_and_no_litter(old):
    def fill_the_disk():
        with atomic_write(old) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(lz.InputError, match="No space left"):
        fill_the_disk()
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_sudden_exit_leaves_the_old_file(old):
    script = (
        "import os, sys\nfrom linzoo.workflow.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as draft:\n draft.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, old]).returncode == 9
    assert old.read_text() == "old"


def test_a_link_is_followed_and_a_private_file_stays_private(old):
    old.chmod(0o600)
    (link := old.with_name("link")).symlink_to(old)
    with atomic_write(link) as draft:
        draft.write_text("new")
    assert (old.read_text(), link.is_symlink(), old.stat().st_mode & 0o777) == ("new", True, 0o600)


@pytest.mark.parametrize(("name", "message"), [(".", "folder or a device"), ("a/b", "create the")])
def test_impossible_paths_are_refused(tmp_path, name, message):
    with pytest.raises(lz.InputError, match=message), atomic_write(tmp_path / name):
        pass
