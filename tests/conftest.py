import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

for variable in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[variable]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SLOW_FIXTURES = {"postgres", "trino", "warehouse", "cluster", "browser"}


def pytest_addoption(parser):
    parser.addoption("--stop-at", type=int, help="skip the tests that have not begun by this Unix time")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if time.time() > (item.config.getoption("stop_at") or float("inf")):
        pytest.skip("not run, since the time was up")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of the tests that run on each engine, the quick ones on Spark are those of the rules."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        is_again_on_spark = parameters.get("engine") == "spark" and not item.nodeid.startswith("tests/rules/")
        if is_again_on_spark or SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _forget_plugins():
    from dqlib.rules.definition import RULE_TYPES

    yield
    for name in [name for name, rule_type in RULE_TYPES.items() if rule_type.is_plugin]:
        del RULE_TYPES[name]


@pytest.fixture(scope="session")
def moto():
    """The URL of a loopback AWS. Every service that a test does not fake otherwise goes there."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    yield os.environ["AWS_ENDPOINT_URL"]
    server.stop()


@pytest.fixture
def bucket(moto):
    """The s3:// URI of a new, empty bucket."""
    from dqlib.system import aws

    name = f"bucket-{os.urandom(6).hex()}"
    aws.client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    """An empty location, once local and once on S3."""
    return str(tmp_path / "place") if request.param == "folder" else request.getfixturevalue("bucket") + "/place"


@pytest.fixture(scope="session")
def spark(moto):
    """One session for all tests. It starts after moto, because Spark's workers inherit the endpoint."""
    import dqlib

    return dqlib.spark_session()


@pytest.fixture(params=["duckdb", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def dq(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder: dq("check", ..., exit=1)."""
    from dqlib.cli import invoke

    monkeypatch.chdir(tmp_path)

    def run(*arguments, exit=0):
        capsys.readouterr()
        code = invoke([str(argument) for argument in arguments])
        finished = Finished(code, *capsys.readouterr())
        assert exit in (code, None), finished.out + finished.err
        return finished

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes, or a job given as a dict, into the test's folder."""

    def write(name, content) -> Path:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content, default=str) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def require(condition, reason):
    """Without a server or a browser its tests are skipped, but never in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _service(start):
    from scripts.services import NotInstalled

    try:
        with start() as port:
            yield port
    except NotInstalled as reason:
        require(False, str(reason))


@pytest.fixture(scope="session")
def postgres():
    """The port of a real PostgreSQL. scripts.services has its user and password."""
    from scripts import services

    yield from _service(services.postgres)


@pytest.fixture(scope="session")
def trino():
    from scripts import services

    yield from _service(services.trino)


@pytest.fixture(scope="module", params=["postgres", "redshift", "athena"])
def warehouse(request):
    """A tests.databases.Database of each kind."""
    from tests.databases import database

    with database(
        request.param, request.getfixturevalue("trino" if request.param == "athena" else "postgres")
    ) as found:
        yield found
