"""Keeps our record of the folders and messages of an account in step with its server."""
