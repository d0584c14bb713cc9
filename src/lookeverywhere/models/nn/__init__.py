"""Neural networks in JAX: architectures, one training loop, and their estimators."""

from lookeverywhere.errors import require_extra

require_extra("nn", "A neural network")
