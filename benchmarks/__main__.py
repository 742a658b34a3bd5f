"""Run the public suites and rewrite the docs' tables: `python -m benchmarks`."""

from benchmarks import bundled, dev, fitted, hints, languages, tables, unseen
from benchmarks.agents.__main__ import main as agents

suites = (agents, hints.main, languages.main, unseen.main, bundled.main, fitted.main)
for run in (*suites, dev.record, tables.main):
    run()
