"""What a tool call does, and how agents wrap its result."""
