"""The way of one turn: read, plan, compress, route, fall back."""
