"""Peak memory of a whole process on DuckDB under `memory_limit`, and how time grows with the number of rules."""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any

from scripts.bench import timing
from scripts.bench.features import rules
from scripts.bench.tables import Table

_ORDERS, _WIDE_ROWS = 2_000_000, 1000


def _wide(folder: Path, columns: int, rule: str, seed: int) -> dict[str, Any]:
    chance, names = random.Random(seed), [f"c{number}" for number in range(columns)]
    rows = ([str(chance.randrange(1000)) for _ in names] for _ in range(_WIDE_ROWS))
    (file := folder / f"{columns}.csv").write_text("\n".join(map(",".join, [names, *rows])))
    return {"source": str(file), "rules": f"Rules = [{', '.join(rule.format(name) for name in names)}]"}


def _datasets(folder: Path, seed: int) -> dict[str, dict[str, Any]]:
    def orders(*chosen: rules.Rule, table: str = "orders") -> dict[str, Any]:
        text = f"Rules = [{', '.join(rule.text for rule in chosen)}]"
        return {"source": str(Table(table, _ORDERS, seed).file("csv")), "rules": text}

    outputs = {"outputs": {name: str(folder / name) for name in ("passed", "failed")}}
    return {
        "keys": orders(rules.ONE_ID, rules.ONE_PARCEL),
        "outputs": orders(*rules.ON_ROWS) | outputs,
        "dedupe": orders(rules.SKU, table="repeats") | outputs | {"dedupe": [["tracking"]]},
        **{f"mean-{n}": _wide(folder, n, 'Mean "{}" > 0', seed) for n in (600, 2000)},
        **{f"outputs-{n}": _wide(folder, n, 'ColumnValues "{}" > 0', seed) | outputs for n in (200, 2000)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limits", nargs="+", default=["300MB", "1GB"])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.yaml")
        for name, dataset in _datasets(Path(folder), options.seed).items():
            for limit in options.limits:
                job.write_text(json.dumps({"engine": "duckdb", "memory_limit": limit, "datasets": {name: dataset}}))
                timed = timing.run([*timing.DQLIB, "run", str(job)], codes=(0, 1))
                print(f"{name} under {limit}: {timed.seconds:.1f} s, {timed.memory / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
