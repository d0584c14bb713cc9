"""The ways to search a pool of marked events, behind one protocol."""
