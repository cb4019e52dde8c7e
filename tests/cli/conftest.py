import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from linzoo.cli import app


class Shell:
    """Runs commands in this process. An exception other than an exit fails the test."""

    def __call__(self, *args, status=0, input=None):
        result = CliRunner().invoke(app, list(map(str, args)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *args, **options):
        printed = self(*args, "--json", **options).stdout
        return json.loads(printed, parse_constant=lambda token: pytest.fail(f"{token} in JSON"))

    def refusal(self, *args):
        result = self(*args, status=2)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def linzoo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def data(tmp_path):
    """The table in data.csv."""
    rng = np.random.default_rng(6)
    table = pd.DataFrame(rng.uniform(0.5, 3, size=(30, 3)), columns=["x", "z", "w"])
    table = table.assign(y=1 + 2 * table["x"] + rng.normal(size=30)).round(3)
    table.to_csv(tmp_path / "data.csv", index=False)
    return table
