"""What a router knows: its encoder, ranker and tool index, and what it learned from logs."""
