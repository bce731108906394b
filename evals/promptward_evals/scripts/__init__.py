"""Runs users' Python and JavaScript: graders, transforms, prompt functions and providers."""
