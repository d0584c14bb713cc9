"""Readers, expressions and atomic writes."""
