"""Real agent work: long tasks, look-ups, absent tools and fitting. `python -m benchmarks.agents`"""
