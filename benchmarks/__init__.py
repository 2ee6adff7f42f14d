"""qneuron beside its peers, and across many shapes of task. Run `python -m benchmarks --help`."""
