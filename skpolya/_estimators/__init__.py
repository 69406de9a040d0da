"""The scikit-learn protocol: parameters, validation and delegation."""
