"""Run the public suites and rewrite the docs' tables: `python -m benchmarks`."""

from benchmarks import bundled, dev, fitted, hints, tables, unseen
from benchmarks.agents.__main__ import main as agents

for run in (agents, hints.main, unseen.main, bundled.main, fitted.main, dev.record, tables.main):
    run()
