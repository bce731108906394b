"""Evals of a change against its base branch, with stored baselines and a nightly history."""
