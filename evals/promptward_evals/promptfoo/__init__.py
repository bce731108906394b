"""Runs promptfoo configs, and turns them into prompts and suites."""
