"""Times the profile of a CSV file on Spark, against Deequ's ColumnProfiler.

Each tool gets a new process with two gigabytes of heap. Deequ has no correlations, so dqlib leaves them out; it gets
its KLL sketches, without which it has no quantiles and no histograms of numbers.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from scripts.bench import markdown, records, tables, timing, tools

TOOLS = ("dqlib", "dqlib-correlations", "dqlib-duckdb", "deequ", "deequ-cached")


def with_deequ(path: str, jar: str, *, cached: bool) -> None:
    from dqlib.engines.spark.launch.jars import jvm
    from dqlib.engines.spark.launch.session import start

    # Its sketches fail if the jar is added to a running session.
    spark = start({"spark.driver.extraClassPath": jar})
    frame = spark.read.csv(path, header=True, escape='"')  # Deequ finds the types itself
    frame = frame.toDF(*(f"c{number}" for number in range(len(frame.columns))))
    runner = jvm(spark).com.amazon.deequ.profiles.ColumnProfilerRunner()
    profiles = runner.onData(frame._jdf).cacheInputs(cached).withKLLProfiling().run()
    print(json.dumps({"RowCount": profiles.numRecords()}))


def _rows(file: Path, chosen: Sequence[str]) -> Iterator[markdown.Row]:
    ours = [*timing.DQLIB, "profile", str(file), "--format", "json"]
    deequ = [*timing.module("profile"), str(file), "--jar", str(tools.deequ_jar()), "--inside"]
    commands = {
        "dqlib": [*ours, "--engine", "spark", "--no-correlations"],
        "dqlib-correlations": [*ours, "--engine", "spark"],
        "dqlib-duckdb": [*ours, "--engine", "duckdb"],
    }
    for tool in chosen:
        timed = timing.run(commands.get(tool, [*deequ, tool]))
        rows = json.loads(timed.output)["RowCount"]
        yield tool, f"{rows:,}", markdown.seconds(timed.seconds), markdown.megabytes(timed.memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="by default, 500,000 synthetic orders")
    records.add_choice(parser, "--tools", TOOLS)
    for hidden in ("--inside", "--jar"):
        parser.add_argument(hidden, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        with_deequ(str(options.file), options.jar, cached=options.inside == "deequ-cached")
        return
    file = options.file or tables.Table("orders", 500_000, 1).file("csv")
    markdown.show(["tool", "rows", "time", "peak memory"], _rows(file.absolute(), options.tools))


if __name__ == "__main__":
    main()
