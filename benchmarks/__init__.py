"""The public suites, their baselines and their results."""
