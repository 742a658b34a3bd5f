"""Run the public suites and rewrite the docs' tables: `python -m benchmarks`."""

from benchmarks import bundled, fitted, tables, unseen

for module in (unseen, bundled, fitted, tables):
    module.main()
