"""Collects samples: calls, retries, grading and storing."""
