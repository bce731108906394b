"""What the graders and the suites do with observed calls."""
