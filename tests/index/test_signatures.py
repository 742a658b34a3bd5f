import pytest

from agent_tool_router import Tool
from agent_tool_router.index.signatures import REQUIRED_IDS, keys_of, signatures_of


@pytest.mark.parametrize(
    ("parameter", "owners"),
    [
        ("customer_id", ["customers"]),
        ("issueIdOrKey", ["issue"]),
        ("project_id_or_path", ["project"]),
        ("id", ["invoice"]),
        ("title", []),
        ("or", []),
    ],
)
def test_a_required_id_is_known_by_its_owner(parameter, owners):
    tool = Tool("update_invoice", parameters={"type": "object", "required": [parameter]})
    assert [key for key in signatures_of([tool])[0, REQUIRED_IDS] if key] == keys_of(owners)
