"""The program that a runner is given: it loads one tool, then calls it or runs its check.

This file is sent as text and never imported by the solver. It uses only the standard library.
"""

import json
import linecache
import sys
import traceback
import types
from typing import Any

FILE = "tool.py"


def main(code: str, function: str, arguments: str | None, marker: str) -> None:
    try:
        module = sys.modules["tool"] = types.ModuleType("tool")
        linecache.cache[FILE] = (len(code), None, [f"{line}\n" for line in code.split("\n")], FILE)
        exec(compile(code, FILE, "exec", optimize=0), vars(module))
        if arguments is None:
            run_check(module, function)
            outcome = json.dumps({"value": None})
        else:
            outcome = json.dumps({"value": getattr(module, function)(**json.loads(arguments))})
    except BaseException as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == FILE]
        lines = traceback.format_list(frames[-5:]) + traceback.format_exception_only(error)
        outcome = json.dumps({"error": "".join(lines)})
    print(f"\n{marker}{outcome}", file=sys.__stdout__, flush=True)


def run_check(module: types.ModuleType, function: str) -> None:
    tool, results = getattr(module, function), []

    def watched(*args: Any, **kwargs: Any) -> Any:
        results.append(tool(*args, **kwargs))
        return results[-1]

    setattr(module, function, watched)
    module.check()
    if not results:
        raise AssertionError(f"check() never got a result from {function}")
    json.dumps(results)  # Results reach the LLM as JSON, so they must be serialisable.
