"""What production reports, how it is summed up, and the rules that raise alerts. None of it touches the store."""
