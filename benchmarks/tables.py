"""From a table to an exact summary, by the wall clock."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import linzoo as lz
from benchmarks.harness import Row, alone, measure, peak_megabytes, simulated_table, timed


def tall() -> Iterator[Row]:
    table = simulated_table(1_000_000, 50)
    before = peak_megabytes(reset=True)
    ours = measure(lambda: lz.GPrior("y ~ .", table).fit().summary())
    yield Row(
        "1,000,000 x 50, extra memory",
        peak_megabytes() - before,
        "the table",
        table.size * 8e-6,
        "MB",
    )
    X, y = table.iloc[:, 1:], table["y"]
    import statsmodels.api as sm
    from sklearn.linear_model import BayesianRidge

    yield Row(
        "1,000,000 x 50",
        ours,
        "BayesianRidge",
        measure(lambda: BayesianRidge().fit(X, y), 2),
        "s",
        5,
    )
    yield Row(
        "1,000,000 x 50",
        ours,
        "statsmodels",
        measure(lambda: sm.OLS(y, sm.add_constant(X)).fit().summary(), 1),
        "s",
        10,
    )


def _stream(path: Path) -> tuple[float, float]:
    return timed(lambda: lz.GPrior("y ~ .", path).fit().summary())[1], peak_megabytes()


def _read(path: Path) -> float:
    return timed(lambda: pq.read_table(path).to_pandas().shape)[1]


def parquet() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path, schema = (
            Path(folder) / "tall.parquet",
            pa.Schema.from_pandas(simulated_table(1, 30), preserve_index=False),
        )
        with pq.ParquetWriter(path, schema) as writer:
            for part in range(20):
                writer.write_table(
                    pa.Table.from_pandas(simulated_table(1_000_000, 30, part), schema)
                )
        batches = measure(
            lambda: sum(len(batch.to_pandas()) for batch in pq.ParquetFile(path).iter_batches()), 1
        )
        (seconds, memory), whole = alone(_stream, path), alone(_read, path)
    yield Row("20,000,000 x 30 Parquet", seconds, "reading it in batches", batches, "s", 1 / 3)
    yield Row("20,000,000 x 30 Parquet", seconds, "reading it whole", whole, "s", 1 / 3)
    yield Row("... peak memory", memory, "limit", 1000, "MB", 1)


def wide_formula() -> Iterator[Row]:
    table = simulated_table(500, 20_000)
    X, y = table.iloc[:, 1:].to_numpy(), table["y"].to_numpy()
    arrays = measure(lambda: lz.SpikeSlab.from_arrays(X, y).fit(seed=1))
    ours = measure(lambda: lz.SpikeSlab("y ~ .", table).fit(seed=1))
    yield Row(
        "`y ~ .` on 500 x 20,000, default fit", ours, "our `from_arrays`", arrays, "s", 1 / 1.5
    )


def small() -> Iterator[Row]:
    import statsmodels.formula.api as smf

    table, formula = lz.datasets.load("oxygen"), "uptake ~ aerobic*age"
    theirs = measure(lambda: smf.ols(formula, table).fit().summary(), 51)
    for model in (lz.GPrior, lz.SemiConjugate, lz.NormalPrior, lz.SpikeSlab):
        ours = measure(lambda m=model: m(formula, table).fit().summary(), 51)
        yield Row(f"Oxygen, {model.__name__}", 1000 * ours, "statsmodels", 1000 * theirs, "ms", 1)


JOBS = [tall, parquet, wide_formula, small]
