"""The public verbs. Each declares its options, reads, computes and builds its result."""
