"""Neural networks in JAX: architectures, one training loop, and their estimators."""
