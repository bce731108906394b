"""Each command parses, calls one function and presents the result. Heavy imports wait until it runs."""
