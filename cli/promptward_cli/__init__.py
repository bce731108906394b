"""The `prompts` command."""
