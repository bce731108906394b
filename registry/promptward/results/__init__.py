"""Runs, samples and reports as plain data, and how stored samples become evidence and findings."""
