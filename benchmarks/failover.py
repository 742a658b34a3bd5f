"""Tasks over three real MCP servers with seeded outages: `python -m benchmarks.failover`.

The outcome record's clock is simulated, at ten seconds a task. A task is servable if some provider
has no outage at that moment. A write whose reply is lost counts as failed, though it took effect.
"""

import asyncio
import contextlib
import logging
import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from agent_tool_router.mcp.config import HttpServer
from agent_tool_router.providers import (
    Attempt,
    Decider,
    ExecutionError,
    Executor,
    Handoff,
    LoadedTool,
    LocalDecider,
    OutcomeRecord,
)
from benchmarks.fleet import Fault, Faulty, serving
from benchmarks.record import save_result

SECONDS_A_TASK, WRITE_SHARE = 10, 0.3
TIMEOUT = 1.0
MEAN_TASKS_UP, MEAN_TASKS_DOWN = 100, 30
FAULTS = {
    "down": Fault(503),
    "unpaid": Fault(402, "call"),
    "unauthorised": Fault(401),
    "hung": Fault(None),
    "loses replies": Fault(500, "after call"),
}
TOOLS = {
    "alder": (
        ("get_weather", "Get the current weather for a city."),
        ("send_email", "Send an email to a recipient."),
    ),
    "birch": (
        ("current_weather", "Current weather conditions and temperature in a city."),
        ("send_mail", "Send an email message to an address."),
    ),
    "cedar": (
        ("weather_report", "Report the weather at a place right now."),
        ("email_send", "Write and send an email."),
    ),
}
READS = ("What is the weather in {}?", "How warm is it in {} right now?", "Current weather for {}")
WRITES = ("Send an email to our {} office about the delay", "Email the {} team that I am late")
CITIES = ("Oslo", "Lima", "Nairobi", "Osaka", "Perth", "Quebec")


def provider(name: str, effects: Counter[int]) -> MCPServer[Any]:
    def read(number: int) -> str:
        return "read"

    def write(number: int) -> str:
        effects[number] += 1
        return "write"

    server: MCPServer[Any] = MCPServer(name, log_level="ERROR")
    for function, (tool, description) in zip((read, write), TOOLS[name], strict=True):
        hints = ToolAnnotations(read_only_hint=function is read)
        server.add_tool(function, name=tool, description=description, annotations=hints)
    return server


def outages(count: int, rng: random.Random) -> list[str | None]:
    states: list[str | None] = []
    while len(states) < count:
        states += [None] * (1 + int(rng.expovariate(1 / MEAN_TASKS_UP)))
        states += [rng.choice(list(FAULTS))] * (1 + int(rng.expovariate(1 / MEAN_TASKS_DOWN)))
    return states[:count]


class FixedOrder:
    """The baseline. It is told the right tool, and tries the providers in their listed order."""

    def __init__(self, urls: dict[str, str]) -> None:
        self._servers = [HttpServer(name, url) for name, url in urls.items()]

    async def decide(self, task: str, attempts: Sequence[Attempt] = ()) -> Handoff:
        server = self._servers[len(attempts)]
        tool, _ = TOOLS[server.name]["mail" in task]
        return Handoff(server.name, tool, server=server)

    async def report(self, attempts: Sequence[Attempt]) -> None:
        pass


def learning(urls: dict[str, str], clock: Callable[[], float]) -> Decider:
    config: dict[str, Any] = {"mcpServers": {name: {"url": url} for name, url in urls.items()}}
    return LocalDecider(
        config | {"interchangeable": [list(urls)]}, record=OutcomeRecord(clock=clock)
    )


async def run_tasks(
    policy: str, fleet: dict[str, Faulty], effects: Counter[int], count: int, seed: int
) -> dict[str, Any]:
    rng, number = random.Random(seed), 0
    schedule = {name: outages(count, rng) for name in fleet}
    urls = {name: server.url for name, server in fleet.items()}
    fixed = policy == "fixed_order"
    decider = FixedOrder(urls) if fixed else learning(urls, lambda: number * SECONDS_A_TASK)
    executor = Executor(decider, timeout=TIMEOUT)
    tally, errors = Counter[str](), Counter[str]()
    effects.clear()

    def arguments(task: str, tool: LoadedTool) -> dict[str, int]:
        return {"number": number}

    for number in range(count):
        for name, server in fleet.items():
            server.fault = FAULTS.get(schedule[name][number] or "")
        kind = "write" if rng.random() < WRITE_SHARE else "read"
        task = rng.choice(WRITES if kind == "write" else READS).format(rng.choice(CITIES))
        servable = any(server.fault is None for server in fleet.values())
        try:
            result = await executor.call(task, arguments)
            attempts, right = result.attempts, result.value.content[0].text == kind
            tally["wrong_tool"] += not right
        except ExecutionError as error:
            attempts, right = error.attempts, False
            errors[type(error).__name__] += servable
        tally.update(servable=servable, succeeded=right, attempts=len(attempts))
        tally["wasted_attempts"] += sum(attempt.failure is not None for attempt in attempts)
    return {
        **{name: int(total) for name, total in tally.items()},
        "success_rate": tally["succeeded"] / tally["servable"],
        "servable_but_failed": dict(+errors),
        "side_effects": len(effects),
        "repeated_side_effects": effects.total() - len(effects),
    }


def measure(count: int = 1_000, seed: int = 0) -> dict[str, Any]:
    effects = Counter[int]()
    with contextlib.ExitStack() as stack:
        fleet = {
            name: stack.enter_context(serving(provider(name, effects).streamable_http_app()))
            for name in TOOLS
        }
        results = {
            policy: asyncio.run(run_tasks(policy, fleet, effects, count, seed))
            for policy in ("local_decider", "fixed_order")
        }
    return {"tasks": count, "seed": seed, **results}


def main() -> None:
    logging.disable(logging.WARNING)
    results = measure()
    save_result("failover", results)
    ours, fixed = results["local_decider"], results["fixed_order"]
    print(f"local decider: {ours}\nfixed order:   {fixed}")
    wasteful = ours["wasted_attempts"] >= fixed["wasted_attempts"]
    if ours["success_rate"] < 0.99 or ours["repeated_side_effects"] or wasteful:
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
