"""Ask the user, on a terminal. Without one, the answer is no."""

import getpass
import sys

from agent_tool_router.solver.written import WrittenTool


def ask_approval(tool: WrittenTool) -> bool:
    """Show a tool's code and what it asks for, and wait for a yes."""
    if not has_terminal():
        return False
    # Numbered, so that blank lines cannot push code off the screen unnoticed.
    lines = [f"{number:4} | {line}" for number, line in enumerate(tool.code.split("\n")[:-1], 1)]
    lines += ["", f"{tool.name}, shown above, asks to:", *(f"  - {ask}" for ask in tool.requests)]
    print(_visible("\n".join(lines)), "Allow it? [y/N] ", sep="\n", end="", file=sys.stderr)
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def ask_key(variable: str) -> str | None:
    """Read a key without showing it."""
    try:
        return getpass.getpass(f"{variable} (not shown): ") if has_terminal() else None
    except EOFError:
        return None


def _visible(text: str) -> str:
    """Escape control characters, with which code could hide or redraw a terminal's lines."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
