"""From rows, weights and kernels to intervals with counts."""
