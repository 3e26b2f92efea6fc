"""Trims fenced code blocks: blank lines, trailing spaces and, on request, JavaScript and TypeScript comments."""

import re
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from ...config.regex import decoded, encoded
from ...config.rtk import RtkConfig

_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})\s*([\w+#-]*)")
_SCRIPTS = ("js", "javascript", "mjs", "cjs", "ts", "typescript", "mts", "cts")
_EXACT = ("diff", "patch")
_DIRECTIVE = re.compile(rb"/[/*][/\s]{0,8}(?:@ts-|eslint-|<reference|@jsx|prettier-ignore|biome-ignore|[#@]__PURE__)")


@cache
def _typescript() -> Language:
    return Language(tree_sitter_typescript.language_typescript())


def trim_code_blocks(text: str, config: RtkConfig) -> tuple[str, tuple[str, ...]]:
    """The text, and the rules that changed it."""
    lines: list[str] = []
    rules: dict[str, None] = {}
    opening: re.Match[str] | None = None
    start = 0
    for line in text.split("\n"):
        if opening is None:
            opening, start = _FENCE.match(line), len(lines) + 1
        elif line.strip().startswith(opening[1]) and not line.strip().strip(opening[1][0]):
            lines[start:] = _trimmed(lines[start:], opening[2].lower(), config, rules)
            opening = None
        lines.append(line)
    return "\n".join(lines), tuple(rules)


def _trimmed(lines: list[str], language: str, config: RtkConfig, rules: dict[str, None]) -> list[str]:
    if language in _EXACT or any(line.startswith("@@ ") for line in lines):
        return lines
    code = "\n".join(lines)
    if config.strip_code_comments and language in _SCRIPTS:
        stripped = _without_comments(code, config.preserve_docstrings)
        if stripped != code:
            rules["rtk:code-strip"] = None
            lines = stripped.split("\n")
    kept = [line.rstrip(" \t") for line in lines if line.strip()]
    if kept != lines:
        rules["rtk:code-blocks"] = None
    return kept


def _without_comments(code: str, keep_docstrings: bool) -> str:
    source = encoded(code)
    root = Parser(_typescript()).parse(source).root_node
    if root.has_error:  # JSX, or a fragment: what looks like a comment may be text
        return code
    pieces, position = [], 0
    pending: list[Node] = [root]
    while pending:
        node = pending.pop()
        comment = source[node.start_byte : node.end_byte] if node.type == "comment" else b""
        if not comment:
            pending += reversed(node.children)
        elif not (_DIRECTIVE.match(comment) or (keep_docstrings and comment.startswith(b"/**"))):
            # White space stands in, so that neither tokens nor statements run together.
            pieces += (source[position : node.start_byte], b"\n" if b"\n" in comment else b" ")
            position = node.end_byte
    return decoded(b"".join([*pieces, source[position:]]))
