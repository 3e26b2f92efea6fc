"""What a command does besides printing: the files it writes, and whether it is safe to run again."""

import re

from .shell import Simple, paths, word_set

_LOOKING = word_set("test view list log logs show status get describe checks watch rev-parse rev-list merge-base")
_GIT_CHANGES = word_set("stash reset checkout switch pull cherry-pick revert clean am rm mv")
_UNREPEATABLE = re.compile(
    r"(?<![a-z])(?:deploy|migrat|publish|release(?!\w)(?<!--release)|apply|destroy|push|rollout|rollback|upload|seed"
    r"|provision|restore|delete|remove|prune|purge|uninstall|drop|commit|merge|rebase|upgrade(?<!--upgrade)|create"
    r"|send)|\b(?:post|put|patch|insert|update)\b",
    re.IGNORECASE,
)
_SENDS_DATA = re.compile(r"-[A-Za-z]*[dFTX]|-f$|--(?:data|form|json|upload|post|method|request|field|raw-field|input)")


def is_unrepeatable(words: list[str]) -> bool:
    # To test or to view a deploy is no deploy.
    looks_only = "test" in words[0] or not _LOOKING.isdisjoint(words[1:3])
    if words[0] in ("curl", "wget") or words[:2] == ["gh", "api"]:
        return any(map(_SENDS_DATA.match, words[1:]))
    if words[0] == "git" and not looks_only and not _GIT_CHANGES.isdisjoint(words[1:2]):
        return True
    if words[:2] in (["git", "branch"], ["git", "tag"]) and not {"-d", "-D"}.isdisjoint(words):
        return True
    return not looks_only and bool(_UNREPEATABLE.search(" ".join(word for word in words if len(word) < 100)))


def changes_what_it_finds(words: list[str]) -> bool:
    return words[0] in ("find", "fd", "xargs") and not {"-delete", "rm", "mv"}.isdisjoint(words)


def edits_in_place(words: list[str]) -> bool:
    return words[0] in ("sed", "perl") and any(word.startswith(("-i", "-pi", "--in-place")) for word in words)


def changes_files(simple: Simple) -> bool:
    return simple.appends or simple.words[0] in ("mv", "rm", "patch") or edits_in_place(simple.words)


def written(simple: Simple) -> list[str]:
    if simple.to_file and simple.to_file != "/dev/null":
        return [simple.to_file]
    return paths(simple) if edits_in_place(simple.words) or simple.words[0] in ("tee", "patch") else []
