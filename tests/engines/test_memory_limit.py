"""DuckDB gets a part of `memory_limit`, and all of it for a statement that cannot do with less."""

from contextlib import closing

import pyarrow as pa
import pytest

from dqlib.engines.duckdb.connection import Connection
from dqlib.errors import DqlibError

MEDIAN = "SELECT QUANTILE_CONT(range, 0.5) FROM range({})"  # whose values cannot spill


@pytest.mark.parametrize(("limit", "sharing", "megabytes"), [("300MB", 1, 50), ("1GB", 1, 400), ("1GB", 4, 100)])
def test_duckdb_leaves_room_for_the_rest_of_the_process(limit, sharing, megabytes):
    with closing(Connection(limit, sharing)) as connection:
        assert connection.memory_bytes() == pytest.approx(megabytes * 1e6, rel=0.01)


def test_a_statement_gets_the_whole_limit_if_it_must_and_no_more():
    with closing(Connection("60MB")) as connection:
        usual = connection.memory_bytes()
        assert usual < 2_000_000 * 8
        assert connection.rows(MEDIAN.format(2_000_001)) == [(1_000_000,)]
        assert [batch.num_rows for batch in connection.batches(MEDIAN.format(2_000_001), 10)] == [1]
        assert connection.memory_bytes() == usual
        with pytest.raises(DqlibError, match="Out of Memory"):
            connection.rows(MEDIAN.format(20_000_000))
        assert connection.memory_bytes() == usual


def test_a_wide_table_is_written_by_one_thread_if_two_do_not_fit():
    batch = pa.record_batch({f"c{number}": ["a"] * 100 for number in range(3000)})
    with closing(Connection("300MB")) as connection:
        connection.duckdb.register("wide", pa.Table.from_batches([batch] * 8))
        assert connection.rows(f"COPY wide TO '{connection.folder.name}/wide.parquet'") == [(800,)]
