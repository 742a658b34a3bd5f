"""The errors that this package raises."""

import importlib
from types import ModuleType


class RouterError(Exception):
    """The base class of every error that this package raises."""


class InputError(RouterError, ValueError):
    """An argument or an input file is wrong."""


class ToolError(InputError):
    """A tool cannot be read, or its name is taken."""


class TraceError(InputError):
    """A trace or a log row cannot be read."""


class ModelError(RouterError):
    """A model cannot be found, read, saved or uploaded."""


class MissingExtraError(RouterError, ImportError):
    """A feature needs an optional dependency."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} cannot be imported ({error}). It comes with the '{extra}' extra: "
            f"run pip install '.[{extra}]' in a checkout of agent-tool-router"
        ) from error
