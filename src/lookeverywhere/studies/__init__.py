"""Verbs that repeat a search or a training: calibrate, inject, train and demo."""
