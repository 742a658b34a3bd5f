"""When no tool fits: plan, retrieve or write the tools, and solve."""
