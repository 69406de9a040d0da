"""Sweeps of the samplers, and what is computed from their draws."""
