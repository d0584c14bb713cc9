"""The frozen result types and their saved format."""
