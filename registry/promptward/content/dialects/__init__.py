"""Translates a request, which has the shape of OpenAI's chat completions, for the other APIs."""
