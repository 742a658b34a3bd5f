"""A router's state: its encoder, ranker and tool index, and what it learned from logs."""
