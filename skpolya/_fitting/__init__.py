"""From rows to fitted densities: summarise, build members, run chains, weight them."""
