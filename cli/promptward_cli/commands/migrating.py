"""Commands that bring prompts over from another registry."""

import typer

app = typer.Typer()
