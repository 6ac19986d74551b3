"""gridlib beside its peers: `python -m benchmarks`."""
