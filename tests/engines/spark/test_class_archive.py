"""Which runs give an archive. A script stands in for Java, and copies the list of classes."""

import subprocess
from pathlib import Path

import pytest

from dqlib.engines.spark.launch import class_archive
from dqlib.engines.spark.launch.java import require_java

TASKS, SQL = "org/apache/spark/scheduler/TaskSetManager\n", "org/apache/spark/sql/HashAggregateExec\n"


@pytest.fixture
def run(write, tmp_path, monkeypatch):
    """Plays a run that loads these classes, and gives the content of the archive that it started with."""
    script = write("java", '#!/bin/sh\ncp "${3#*=}" "${6#*=}"\n')
    script.chmod(0o755)
    java, at_exit, start = require_java()._replace(path=str(script)), [], subprocess.Popen
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(class_archive.atexit, "register", lambda *call: at_exit.append(call))
    monkeypatch.setattr(subprocess, "Popen", lambda *command, **options: start(*command, **options).wait())

    def run(classes):
        options = dict(option.split("=") for option in class_archive.java_options(java))
        archive = options.get("-XX:SharedArchiveFile")
        content = archive and Path(archive).read_text()
        if at_exit:
            Path(options["-XX:DumpLoadedClassList"]).write_text(classes)
            build, *arguments = at_exit.pop()
            build(*arguments)
        return content

    return run


def test_the_archive_of_a_run_without_sql_serves_until_one_with_sql_replaces_it(run, tmp_path):
    runs = ["java/lang/Object\n", TASKS, TASKS, TASKS + SQL, TASKS]
    assert list(map(run, runs)) == [None, None, TASKS, TASKS, TASKS + SQL]
    assert [file.suffix for file in (tmp_path / "dqlib/classes").iterdir()] == [".jsa"]
