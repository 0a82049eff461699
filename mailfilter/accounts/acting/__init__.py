"""Judges mail, and moves, tags or lists it."""
