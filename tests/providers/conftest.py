from tests.support.llm_server import llm_server  # noqa: F401
from tests.support.providers import running, world  # noqa: F401
