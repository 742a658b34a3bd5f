"""The commands with which a model plays a task: `python -m benchmarks.recording --help`."""

import argparse
import json
import sys
from typing import Any

from benchmarks.recording import client
from benchmarks.recording.runs import RecordingError


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="python -m benchmarks.recording")
    add = main.add_subparsers(dest="command", required=True).add_parser
    add("list-servers", help="save the tools of the sqlite, spreadsheet and word servers")
    add("tools", help="list the tools").add_argument("servers", nargs="*")
    add("schema", help="show tools in full").add_argument("tools", nargs="+")
    add("start", help="open a run in a fresh workspace, and show its task").add_argument("id")
    add("discard", help="close a run without saving it").add_argument("id")
    for name, purpose in [
        ("step", 'make the calls on stdin: [{"tool": NAME, "arguments": {...}}, ...]'),
        ("finish", "give the final answer, and save the run"),
    ]:
        command = add(name, help=purpose)
        command.add_argument("id")
        command.add_argument("--say", required=True, help="what the agent says to the user")
    return main


def read_calls(text: str) -> list[Any]:
    try:
        calls = json.loads(text)
    except ValueError as error:
        raise RecordingError(f"stdin is not JSON: {error}") from error
    return calls if isinstance(calls, list) else [calls]


def about_tools(args: argparse.Namespace) -> str:
    # These take a second to import, which a step should not pay.
    from benchmarks.recording import listing, servers

    if args.command == "tools":
        return listing.compact(args.servers)
    if args.command == "schema":
        return "\n\n".join(map(listing.in_full, args.tools))
    return servers.save_listings()


def answer(args: argparse.Namespace) -> str:
    if args.command == "start":
        return client.start(args.id)
    if args.command == "step":
        return client.ask(args.id, "step", say=args.say, calls=read_calls(sys.stdin.read()))
    if args.command == "finish":
        return client.ask(args.id, "finish", say=args.say)
    if args.command == "discard":
        return client.ask(args.id, "discard")
    return about_tools(args)


if __name__ == "__main__":
    try:
        print(answer(parser().parse_args()))
    except (RecordingError, OSError) as error:
        sys.exit(f"error: {error}")
