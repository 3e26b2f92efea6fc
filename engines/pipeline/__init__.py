"""Runs the stages of a mode over a conversation, and remembers what it decided."""
