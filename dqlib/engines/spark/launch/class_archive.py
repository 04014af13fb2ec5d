"""Java's class-data sharing, which takes a third off the start of a local Spark.

The first run on a machine lists the classes that it loads. Once it has ended, a background process builds the archive
from that list. A run without SQL gives a smaller archive, which serves until a run with SQL has given the full one.
"""

import atexit
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from pyspark.find_spark_home import _find_spark_home
from xxhash import xxh3_64_hexdigest

from dqlib.engines.spark.launch.java import Java, cache_folder

_BUILDER = Path(__file__).with_name("archive_builder.py")
_BUILD_SECONDS = 3600  # after this, a build that failed or was killed is tried again


def java_options(java: Java) -> list[str]:
    home = Path(_find_spark_home())
    # The JVM takes an archive only with the very class path that it was made for, and no folder with files in that.
    if java.version < 17 or os.name != "posix" or (home / "conf").exists() or "SPARK_CONF_DIR" in os.environ:
        return []
    if "JAVA_TOOL_OPTIONS" in os.environ:  # a profiler given there can crash a JVM that shares classes
        return []
    identity = f"{java.banner} {home} {(home / 'jars').stat().st_mtime_ns}"
    archive = cache_folder() / "classes" / f"{xxh3_64_hexdigest(identity.encode())}.jsa"
    if archive.exists():
        with suppress(OSError):
            _without_sql(archive).unlink()
        return [f"-XX:SharedArchiveFile={archive}"]
    options = [f"-XX:SharedArchiveFile={_without_sql(archive)}"] if _without_sql(archive).exists() else []
    with suppress(OSError):
        archive.parent.mkdir(parents=True, exist_ok=True)
        if not _is_being_built(archive):
            listed = archive.with_suffix(f".{os.getpid()}")
            listed.touch()
            atexit.register(_build, java, f"{home}/conf:{home}/jars/*", listed, archive)
            options.append(f"-XX:DumpLoadedClassList={listed}")
    return options


def _without_sql(archive: Path) -> Path:
    return archive.with_suffix(".tasks")


def _is_being_built(archive: Path) -> bool:
    with suppress(OSError):
        return time.time() - Path(f"{archive}.claimed").stat().st_mtime < _BUILD_SECONDS
    return False


def _build(java: Java, class_path: str, listed: Path, archive: Path) -> None:
    with suppress(OSError):
        classes = listed.read_text().rpartition("\n")[0]  # the JVM may be in the middle of a line
        listed.unlink()
        if "HashAggregateExec" not in classes:
            archive = _without_sql(archive)
        has_run_tasks = "scheduler/TaskSetManager" in classes
        if has_run_tasks and not archive.exists() and not _is_being_built(archive):
            claimed = Path(f"{archive}.claimed")
            claimed.write_text(classes + "\n")
            command = [sys.executable, "-I", str(_BUILDER), str(archive), str(claimed), java.path, class_path]
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
