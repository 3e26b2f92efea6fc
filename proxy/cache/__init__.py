"""Keeps the provider's prompt cache working, out of what has been saved. `policy`, `costs` and `account` do no I/O."""

REFRESH_NOTICE = (
    "during pauses tersely sends Claude requests of its own with your API key, to keep the prompt cache alive; "
    "they are paid out of what it has saved, and cacheConfig.refresh = false stops them"
)
