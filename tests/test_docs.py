"""The manual's examples run: each page top to bottom, in a folder of its own.

A ``python`` block is executed, and so is each ``linzoo`` line of an ``sh`` block. A ``text`` block
straight after a Python one is what that block must print.
"""

import re
import shlex
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import linzoo as lz
from linzoo.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
COMPILING = {"curves", "pymc", "validation"}  # These compile PyMC models.
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.M | re.S)


def examples(page):
    """(line, language, source, what it prints or None) for all that can be run."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        line, (language, source, shown) = text.count("\n", 0, block.start()) + 1, block.groups()
        if language == "python":
            yield line, language, source, shown
        else:
            for command in re.findall(r"^(?:uv run )?(linzoo .*)", source, re.M):
                yield line, language, command, None


def run_command(command, monkeypatch):
    monkeypatch.setattr(sys, "argv", shlex.split(command, comments=True))
    with pytest.raises(SystemExit) as stopped:
        sys.exit(main())
    assert not stopped.value.code, command


def trimmed(text):
    return [line.rstrip() for line in text.splitlines()]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in COMPILING))
        for page in PAGES
        if any(examples(page))
    ],
)
def test_examples(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: pyplot.close("all"))
    namespace = {"__name__": "__main__"}
    for line, language, source, shown in examples(page):
        if language == "python":
            # The padding makes a traceback point at the page's own line.
            exec(compile("\n" * line + source, str(page), "exec"), namespace)
        else:
            run_command(source, monkeypatch)
        printed = capsys.readouterr().out
        if shown is not None:
            assert trimmed(printed) == trimmed(shown), f"{page.name}, line {line}"


def test_the_readme_shows_output_that_is_checked():
    assert any(shown for *_, shown in examples(ROOT / "README.md"))


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_outside_the_site(name):
    """mkdocs checks those within it."""
    targets = re.findall(r"\]\(([^):#]+)[)#]", (ROOT / name).read_text(encoding="utf-8"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    documented = {path.rpartition(".")[2] for path in re.findall(r"^::: (\S+)", text, re.M)}
    assert set(lz.__all__) - documented == set()
