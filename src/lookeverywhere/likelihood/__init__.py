"""Significances and limits from the scores of a frozen model."""
