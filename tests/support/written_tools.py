"""Code as an LLM might write it for the solver."""

import textwrap

from agent_tool_router.solver.written import WrittenTool

PRIMES = '''\
def count_primes(limit: int) -> int:
    """Count the prime numbers below a limit."""
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))


def check():
    assert count_primes(10) == 4
'''


def code_doing(body, name="probe"):
    """A tool with no parameters, whose check passes if it returns anything true."""
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return f'def {name}():\n    """Try something."""\n{body}\n\ndef check():\n    assert {name}()\n'


def tool_doing(body, name="probe", **wants):
    return WrittenTool.from_code(name, code_doing(body, name), **wants)
