"""Benchmarks and the fault test. None of this is installed with Handrail."""
