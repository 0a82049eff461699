"""Turns what the user does with their mail into lessons."""
