"""How `memory_limit` is shared between DuckDB and the rest of the process."""

import os
from dataclasses import dataclass

_INTERPRETER_BYTES = 200_000_000  # Python with its libraries, and the readers' buffers
_COUNTED_SHARE = 0.6  # of what DuckDB takes; its vectors and the allocator's spare pages escape its own count
_LEAST_SHARE = 0.2
_BYTES_FOR_A_THREAD = 125_000_000  # the least that DuckDB's manual advises


@dataclass(frozen=True)
class Budget:
    """That of one of several connections that run side by side."""

    limit: int  # of the process
    sharing: int

    @property
    def usual_bytes(self) -> int:
        counted = max((self.limit - _INTERPRETER_BYTES) * _COUNTED_SHARE, self.limit * _LEAST_SHARE)
        return int(counted / self.sharing)

    @property
    def most_bytes(self) -> int:
        """For a statement that cannot do with less."""
        return self.limit // self.sharing

    @property
    def threads(self) -> int:
        """Each holds buffers that cannot spill."""
        return min(max(self.most_bytes // _BYTES_FOR_A_THREAD, 1), os.cpu_count() or 1)
