"""Features that are more than one call: tool loops, and applications that a suite runs as its target."""
