"""Says in plain words what pydantic found wrong. No sentence quotes the value, which may be a secret."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_UNION_BRANCH = re.compile(r"(?:literal|list|dict|tuple|nullable|function-\w+)\[.*\]|constrained-\w+")
_KINDS = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "string": "text",
    "path": "a path",
    "list": "a list",
    "tuple": "a list",
    "dict": "an object",
    "model": "an object",
}
_SENTENCES = {
    "extra_forbidden": "unknown key",
    "missing": "is required",
    "literal_error": "must be {expected}",
    "greater_than": "must be more than {gt:,.16g}",
    "greater_than_equal": "must be {ge:,.16g} or more",
    "less_than": "must be less than {lt:,.16g}",
    "less_than_equal": "must be {le:,.16g} or less",
    "too_short": "must have {min_length:,} or more entries",
    "too_long": "must have {max_length:,} entries at most",
    "string_too_short": "must have {min_length:,} or more characters",
    "string_too_long": "must have {max_length:,} characters at most",
    "string_pattern_mismatch": "must match the regex {pattern}",
}


def explain(error: ValidationError) -> str:
    by_field: dict[str, list[str]] = {}
    for problem in error.errors():
        field = ".".join(str(part) for part in problem["loc"] if not _UNION_BRANCH.fullmatch(str(part)))
        by_field.setdefault(field, []).append(_sentence(problem))
    return "; ".join(f"{field}: " * bool(field) + _either(sentences) for field, sentences in by_field.items())


def _sentence(problem: ErrorDetails) -> str:
    kind, facts = problem["type"], problem.get("ctx", {})
    if kind.endswith("too_short") and facts["min_length"] == 1:
        return "must not be empty"
    if kind in _SENTENCES:
        return _SENTENCES[kind].format_map(facts)
    if wanted := _KINDS.get(kind.partition("_")[0]):
        return f"must be {wanted}"
    return problem["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _either(sentences: list[str]) -> str:
    """Each branch of a union has its own."""
    first, *others = dict.fromkeys(sentences)
    return ", or ".join([first, *(sentence.removeprefix("must be ") for sentence in others)])
