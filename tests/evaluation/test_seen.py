from agent_tool_router import Router
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import step_cases
from agent_tool_router.evaluation.seen import fitted_tasks


def test_a_request_is_known_by_its_query_and_its_context():
    long = " ".join(f"Then move box {number} to the attic." for number in range(200))
    fitted = [
        Trace("yes please", ["a"], ["Cancel my order", "", long], task="context"),
        Trace(long, ["b"], task="long"),
        Trace("Where is my parcel?", ["a"], task="plain"),
    ]
    others = [
        Trace("yes please", ["a"], ["Book a table for two"], task="other context"),
        Trace("yes please", ["a"], task="no context"),
        Trace("Where has my package got to?", ["a"], task="paraphrase"),
    ]
    router, cases = Router.from_tools([]), step_cases(fitted + others)
    assert fitted_tasks(router, cases) == set()
    assert fitted_tasks(router.fit(fitted), cases) == {"context", "long", "plain"}
