"""Grading by a model: what it is asked, its votes, and its calibration against people's labels."""
