import logging

import pytest

from tests.support.agent_messages import catalog
from tests.support.llm_server import llm_server  # noqa: F401


@pytest.fixture
def tools():
    return catalog()


@pytest.fixture(autouse=True)
def no_unnoticed_failure(request, caplog):
    """All tools pass when selection fails, which would satisfy most assertions."""
    yield
    if "warnings" not in request.fixturenames:
        assert not [r.getMessage() for r in caplog.get_records("call") if "selector" in r.name]


@pytest.fixture
def warnings(caplog):
    """The warnings that the selector has logged."""
    return lambda: [
        record.getMessage()
        for record in caplog.records
        if "selector" in record.name and record.levelno == logging.WARNING
    ]
