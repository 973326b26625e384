"""The benchmark: `python -m benchmarks`, from the root of a checkout. See docs/explanation/performance.md."""
