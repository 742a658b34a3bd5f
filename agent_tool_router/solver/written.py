"""A tool that the LLM wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_tool_router.solver.errors import CodeError
from agent_tool_router.solver.source import CHECK, read_function

# A name is also a file's name and a provider's tool name. "__" would be read as a server's prefix.
NAME = re.compile(r"(?=.{1,64}\Z)[a-z][a-z0-9]*(_[a-z0-9]+)*")
# A name, extras and versions: never a URL, a path or one of pip's options.
_PACKAGE = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,.-]+\])?(,?[<>=!~]=?[\w.*+]+)*", re.ASCII)
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{0,63}")
_MAX_ITEMS = 20


@dataclass(frozen=True, slots=True)
class WrittenTool:
    """`code` defines `function` and `check`. `keys` names the environment variables it reads."""

    name: str
    description: str
    function: str
    code: str = field(repr=False)
    parameters: Mapping[str, Any] = field(compare=False, repr=False)
    network: bool = False
    packages: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()

    @classmethod
    def from_code(
        cls,
        function: str,
        code: str,
        *,
        network: bool = False,
        packages: Sequence[str] = (),
        keys: Sequence[str] = (),
    ) -> "WrittenTool":
        """Raises `CodeError` unless the function is typed, has a docstring and has a check."""
        if not NAME.fullmatch(function) or function == CHECK:
            raise CodeError(
                f"{function!r:.80} cannot name a tool: use snake_case, up to 64 characters, "
                f"other than {CHECK!r}"
            )
        _check_each(packages, _PACKAGE, "packages", "a name such as 'pint' or 'pint==0.24'")
        _check_each(keys, _VARIABLE, "keys", "a variable's name such as 'WEATHER_API_KEY'")
        # Normalise line endings, so that the file reads back exactly as it was approved.
        code = re.sub(r"\r\n?", "\n", code).rstrip() + "\n"
        description, schema = read_function(code, function)
        return cls(
            function, description, function, code, schema, network, tuple(packages), tuple(keys)
        )

    @property
    def requests(self) -> list[str]:
        """What it needs the user's approval for, in words."""
        return [
            *(["use the network, this machine and its local network included"] * self.network),
            *(f"install {package}" for package in self.packages),
            *(f"read the key {variable}" for variable in self.keys),
        ]


def _check_each(items: Sequence[str], form: re.Pattern[str], name: str, wanted: str) -> None:
    if isinstance(items, str) or len(items) > _MAX_ITEMS:
        raise CodeError(f"{name} must be a list of at most {_MAX_ITEMS} items")
    for item in items:
        if len(item) > 100 or not form.fullmatch(item):
            raise CodeError(f"each of {name} must be {wanted}, got {item!r:.80}")
