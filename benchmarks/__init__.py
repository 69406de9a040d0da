"""Accuracy and speed of skpolya beside its peers. Run as ``python -m benchmarks``."""
