"""Bayesian density estimation with shifted Pólya tree ensembles."""
