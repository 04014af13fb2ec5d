"""Finds the running Spark session, or starts one: under spark-submit, or a local one of our own."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from dqlib.engines.spark.choice import uses_deequ
from dqlib.engines.spark.launch import class_archive, environment
from dqlib.engines.spark.launch.java import require_java
from dqlib.engines.spark.sessions import PACKAGE
from dqlib.errors import SetupError, is_debugging, raise_alone
from dqlib.system import stopping
from dqlib.system.scratch import Scratch

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql.types import StructType

_DAEMON, _OUR_DAEMON = "spark.python.daemon.module", "dqlib.engines.spark.daemon"
_lock = threading.Lock()


def spark_session(conf: Mapping[str, str] | None = None) -> SparkSession:
    """The running Spark session, or a new local one. Where Deequ can run, it is loaded, and PyDeequ can be imported."""
    session = start(conf or {})
    uses_deequ(None, session)
    return session


def _connect_session() -> SparkSession | None:
    """The one that is running, or that SPARK_REMOTE names."""
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    if connect := sys.modules.get("pyspark.sql.connect.session"):
        with suppress(PySparkException):
            running: SparkSession = connect.SparkSession.active()
            return running
    return None


def start(conf: Mapping[str, str], *, is_light: bool = False) -> SparkSession:
    """A light job spends its time planning rather than on rows, and Java's optimising compiler would not pay off."""
    with _lock:
        if remote := _connect_session():
            return remote
        if SparkContext._active_spark_context:
            return SparkSession.builder.getOrCreate()
        settings = {"spark.app.name": "dqlib", "spark.log.level": "WARN" if is_debugging() else "OFF"}
        if "PYSPARK_GATEWAY_PORT" in os.environ or SparkContext._gateway:  # spark-submit has started the JVM
            SparkContext._ensure_initialized()
            submitted = SparkConf()
            settings = {key: value for key, value in (settings | dict(conf)).items() if not submitted.contains(key)}
        else:
            settings |= _local_settings(is_light) | dict(conf)
            _launch(settings)
        with environment.without_sparks_defaults():
            session = SparkSession.builder.config(map=dict(settings)).getOrCreate()
        if session.sparkContext.getConf().get(_DAEMON) == _OUR_DAEMON:  # its workers need the packages that we have
            session.sparkContext.pythonExec = sys.executable
        return session


@cache
def _scratch() -> Scratch:
    """Spark spills rows into folders that all users can read, and that a killed JVM leaves behind."""
    return Scratch()


def _local_settings(is_light: bool) -> dict[str, str]:
    options = ["-XX:+UseParallelGC", "-XX:-UsePerfData", f"-Djava.io.tmpdir={_scratch().name}"]
    options += ["-Xss16m", "-XX:-DontCompileHugeMethods", *class_archive.java_options(require_java())]
    options += ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseTransparentHugePages"]  # not every Java has them all
    options += ["-XX:NewRatio=11", "-XX:NewSize=96m"]  # by default, garbage fills a third of the heap
    if is_light:
        options.append("-XX:TieredStopAtLevel=1")
    else:  # the optimising compiler skips the code that plans queries, on which it spends more than it saves
        directives = Path(__file__).with_name("compiler.json")
        options += ["-XX:+UnlockDiagnosticVMOptions", f"-XX:CompilerDirectivesFile={directives}"]
    if not is_debugging():
        options.append(f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}")
    return {
        "spark.master": "local[*]",
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", "2g"),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": shlex.join(options),
        "spark.executor.killOnFatalError.depth": "0",  # or a pattern that overflows the stack would end the JVM
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.shuffle.compress": "false",  # nothing crosses a network, and hashes do not shrink
        "spark.broadcast.compress": "false",
        "spark.sql.session.timeZone": "UTC",
        _DAEMON: _OUR_DAEMON,
        "spark.executorEnv.PYTHONPATH": str(PACKAGE.parent),
    }


def _launch(settings: Mapping[str, str]) -> None:
    address = os.environ.get("SPARK_LOCAL_IP", "127.0.0.1")
    with tempfile.TemporaryFile() as log, environment.variables(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP=address):
        output = {"stdout": sys.__stderr__} if is_debugging() else {"stdout": log, "stderr": subprocess.STDOUT}
        try:
            # Interrupted, PySpark removes the folder that the JVM reports to, and the JVM then never ends.
            conf = SparkConf(False).setAll(list(settings.items()))
            stopping.shielded(lambda: SparkContext._ensure_initialized(gateway=launch_gateway(conf, output)))
        except (RuntimeError, OSError) as error:
            log.seek(0)
            said = log.read().decode(errors="replace").strip().splitlines()
            raise_alone(SetupError(f"Spark did not start: {' '.join(said[:3]) or error}"))


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)
