"""OpenAI Chat Completions."""

from .adapter import Adapter
from .texts import chat_slots

CHAT = Adapter("chat", "messages", chat_slots)
