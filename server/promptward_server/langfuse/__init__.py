"""Prompts and errors in the shapes that Langfuse's SDKs read."""
