"""Model providers. Each is imported when a prompt first names it."""
