"""What the engines work on: a conversation, its history and records, and token counts."""
