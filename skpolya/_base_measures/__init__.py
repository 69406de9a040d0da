"""The parametric laws over which trees grow, and their fitting."""
