"""The stored format of a fitted estimator, and its migrations."""
