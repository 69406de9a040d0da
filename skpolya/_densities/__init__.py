"""Fitted densities: values that evaluate, integrate and sample."""
