"""From a user's inputs to samples fit to compare: the weight rule and the guards."""
