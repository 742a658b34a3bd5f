"""Models on disk. `docs/model-format.md` describes the format."""

from agent_tool_router.storage.folder import is_model
from agent_tool_router.storage.models import load_base, load_model, save_model

__all__ = ["is_model", "load_base", "load_model", "save_model"]
