"""The search and scan verbs, data splits and template preparation."""
