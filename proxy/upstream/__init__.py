"""Where a request goes, and sending it there, with or without a client."""
