"""What the registry holds: prompts, tools, fragments and suites."""
