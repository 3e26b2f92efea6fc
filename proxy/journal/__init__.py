"""Keeps signed history as it was sent, and retries after a rejection."""
