"""Options that several commands share. Use one as `tools: ToolsOption = None`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_tool_router.errors import InputError
from agent_tool_router.hints import read_hints
from agent_tool_router.router import Router

if TYPE_CHECKING:
    from agent_tool_router.llm import LLM

ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="FOLDER", help="A saved router: a folder or a hub id."),
]
ToolsOption = Annotated[
    Path | None,
    typer.Option(
        "--tools", metavar="FILE", help="A file of tools. With --model, they replace its catalog."
    ),
]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        metavar="NAME",
        help="A sentence-transformers model, by hub name or folder, in place of the bundled one.",
    ),
]
HintsOption = Annotated[
    Path | None,
    typer.Option("--hints", metavar="FILE", help="A hints file. It replaces any that --model has."),
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(
        "--base-url", metavar="URL", help="Another server with that provider's API. It gets no key."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
SkipBadRowsOption = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Report each row that cannot be read, and go on.")
]


def load_hints(path: Path | None) -> dict[str, Any] | None:
    """The checked contents of `--hints`. Read them first, and apply them to the final catalog."""
    return None if path is None else read_hints(path).to_dict()


def hinted(router: Router, hints: dict[str, Any] | None) -> Router:
    return router if hints is None else router.with_hints(hints)


def load_router(
    model: str | None, tools: Path | None, encoder: str | None, *, bundled: bool = True
) -> Router:
    """The router that the shared options name.

    With neither a model nor tools it has the bundled catalog, or no tools if `bundled` is false.
    With both, it has just those tools, and what the model learned about them.
    """
    if encoder is not None and model is not None:
        raise InputError("--encoder cannot be used with --model: a model has its own encoder")
    if tools is None and (model is not None or bundled):
        if encoder is not None:
            raise InputError("--encoder needs --tools: the bundled catalog has its own encoder")
        return Router.from_pretrained(model)

    from agent_tool_router.files import read_tools_file

    catalog = [] if tools is None else read_tools_file(tools)
    if model is None:
        return Router.from_tools(catalog, encoder=encoder)
    return Router.from_pretrained(model).for_tools(catalog)


def llm_client(llm: str, base_url: str | None, **options: Any) -> "LLM":
    """The client that `--llm PROVIDER:MODEL` names."""
    from agent_tool_router.llm import AnthropicClient, OpenAIClient, OpenRouterClient

    clients: dict[str, Callable[..., LLM]] = {
        "openai": OpenAIClient,
        "anthropic": AnthropicClient,
        "openrouter": OpenRouterClient,
    }
    provider, _, name = llm.partition(":")
    if provider not in clients or not name:
        forms = ", ".join(f"{known}:MODEL" for known in clients)
        raise InputError(f"--llm must be one of {forms}; got {llm!r}")
    return clients[provider](name, base_url=base_url, **options)
