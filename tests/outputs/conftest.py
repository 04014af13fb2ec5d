import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dqlib


@pytest.fixture
def run(write, tmp_path, engine):
    """Runs a dataset with the outputs `good` and `bad`. A table is saved as Parquet, and a text as CSV."""

    def saved(name, table):
        if isinstance(table, pa.Table):
            pq.write_table(table, tmp_path / f"{name}.parquet")
            return f"{name}.parquet"
        return str(write(f"{name}.csv", table)) if isinstance(table, str) else str(table)

    def run(table, rules="RowCount > 0", *, format="parquet", references=None, read=None, **settings):
        dataset = {
            "source": {"path": saved("t", table), **(read or {})},
            "references": {alias: saved(alias, other) for alias, other in (references or {}).items()},
            "rules": rules,
            "outputs": {"passed": "good", "failed": "bad", "format": format},
        }
        [result] = dqlib.run(write("job.yaml", {"datasets": {"t": dataset | settings}}), engine=engine)
        assert not result.errors
        return result

    return run


@pytest.fixture
def output(tmp_path):
    """A Parquet output as a table."""
    return lambda name: pa.concat_tables(map(pq.read_table, (tmp_path / name).glob("*.parquet")))
