"""Run the public suites and rewrite the docs' tables: `python -m benchmarks`."""

from benchmarks import bundled, dev, fitted, tables, unseen

for run in (unseen.main, bundled.main, fitted.main, dev.record, tables.main):
    run()
