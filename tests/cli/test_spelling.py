import pytest
import typer

from linzoo.cli import app
from linzoo.cli.spelling import as_flags, flags_of

FLAGS = flags_of(typer.main.get_command(app))


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("A proper prior: nu0=1.", "A proper prior: --nu0 1."),
        ("Use method='gibbs', or fewer.", "Use --method gibbs, or fewer."),
        ("Fix it (fixed=), or give priors=.", "Fix it (--fixed), or give --prior."),
        ("(give shrink_intercept=True)", "(give --shrink-intercept)"),
        ("The file's gaps: missing='not done'.", "The file's gaps: --missing 'not done'."),
    ],
)
def test_options_become_flags(message, shown):
    assert as_flags(message, FLAGS) == shown


@pytest.mark.parametrize(
    "message", ["Column 'g=1' is empty.", "Add `sigma=2`.", "I(g=1) and I(g==1)", "executor= g==2"]
)
def test_other_text_stays(message):
    assert as_flags(message, FLAGS) == message


def test_a_refusal_names_the_flag(linzoo, data):
    assert "--nu0 1" in linzoo.refusal("fit", "data.csv", "y ~ x", "--sigma0-sq", 2)
