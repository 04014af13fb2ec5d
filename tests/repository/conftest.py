from tests.fakes.fixtures import datazone, events, webhook  # noqa: F401
