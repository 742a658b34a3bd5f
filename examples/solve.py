"""Solve two related tasks offline: the first writes a tool, and the second reuses it.

    pip install ".[openai]"    # and bubblewrap
    python examples/solve.py

The model is a script behind a loopback server. The SDK, router, sandbox and store are real.
"""

import json
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from agent_tool_router.llm import OpenAIClient
from agent_tool_router.solver import Solver

TASKS = ["How many primes are there below 1000?", "Count the primes under 50000."]
NEED = {"name": "count_primes", "description": "Count the prime numbers below a limit.", "api": ""}
CODE = '''\
def count_primes(limit: int) -> int:
    """Count the prime numbers below a limit."""
    is_prime = [number >= 2 for number in range(limit)]
    for number in range(limit):
        if is_prime[number]:
            for multiple in range(number * number, limit, number):
                is_prime[multiple] = False
    return sum(is_prime)


def check():
    assert count_primes(2) == 0
    assert count_primes(10) == 4
    assert count_primes(100) == 25
'''


def scripted_message(request):
    """Tells the phase by the reply that is asked for."""
    messages = request["messages"]
    if messages[-1]["role"] == "tool":
        return {"content": f"There are {messages[-1]['content']}."}
    if "tools" in request:
        limit = int(re.search(r"\d+", messages[-1]["content"])[0])
        function = {"name": "count_primes", "arguments": json.dumps({"limit": limit})}
        return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    replies = {
        "steps": {"steps": ["Count the primes."], "needs": [NEED], "answer": ""},
        "tools": {"tools": ["count_primes"]},
        "name": {"name": NEED["name"], "code": CODE, "network": False, "packages": [], "keys": []},
    }
    first_field = request["response_format"]["json_schema"]["schema"]["required"][0]
    return {"content": json.dumps(replies[first_field])}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", **scripted_message(json.loads(body))}
        sizes = {"prompt_tokens": len(body), "completion_tokens": len(json.dumps(message))}
        usage = {name: size // 4 for name, size in sizes.items()}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}], "usage": usage}).encode())

    def log_message(self, *_):
        pass


def show(task, solution):
    print(f"\n{task}\n  {solution.answer}")
    print(f"  written: {list(solution.written)}, reused: {list(solution.reused)}")
    for phase, usage in solution.usage.items():
        print(f"  {phase:<10} calls: {usage.calls}  tokens: {usage.tokens}")


def main():
    print("The model is scripted, and counts a token for every four characters.")
    server = HTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    llm = OpenAIClient("scripted", api_key="none", base_url=url)

    with tempfile.TemporaryDirectory() as store:
        # A new solver for each task: only the store carries over.
        first, second = [Solver(llm, store=store).solve(task) for task in TASKS]
    show(TASKS[0], first)
    show(TASKS[1], second)
    print(f"\nReuse saved {first.tokens - second.tokens} of {first.tokens} tokens.")


if __name__ == "__main__":
    main()
