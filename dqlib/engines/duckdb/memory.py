"""How `memory_limit` is shared between DuckDB and the rest of the process."""

import math
from dataclasses import dataclass

_INTERPRETER_BYTES = 200_000_000  # Python with its libraries
_DUCKDB_SHARE = 0.5  # of the rest; the readers need some, and DuckDB's vectors and spare pages escape its own count
_LEAST_SHARE = 1 / 6  # of the limit
_BYTES_FOR_A_THREAD = 125_000_000  # the least that DuckDB's manual advises
_BYTES_FOR_A_READER = 200_000_000  # of which it takes about 60 MB


@dataclass(frozen=True)
class Budget:
    """That of one of several connections that run side by side."""

    limit: int  # of the process
    sharing: int

    @property
    def usual_bytes(self) -> int:
        counted = max((self.limit - _INTERPRETER_BYTES) * _DUCKDB_SHARE, self.limit * _LEAST_SHARE)
        return int(counted / self.sharing)

    @property
    def most_bytes(self) -> int:
        return self.limit // self.sharing

    @property
    def larger_sizes(self) -> tuple[int, int]:
        """To be tried in turn for a statement that cannot do with the usual."""
        return math.isqrt(self.usual_bytes * self.most_bytes), self.most_bytes

    @property
    def threads(self) -> int:
        """Each holds buffers that cannot spill."""
        return max(self.most_bytes // _BYTES_FOR_A_THREAD, 1)

    @property
    def readers(self) -> int:
        return max(self.most_bytes // _BYTES_FOR_A_READER, 1)
