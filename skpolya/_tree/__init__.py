"""The Pólya tree, its spline basis, and the Gibbs sampler of the default prior."""
