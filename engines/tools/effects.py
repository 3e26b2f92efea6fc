"""What a command does besides printing: the files it writes, and whether it is known to be harmless to run again."""

import re

from .shell import Simple, paths, word_set
from .wrappers import after_options, unwrapped

_LOOKERS = word_set(
    "cd pushd popd export set unset local declare true false : sleep wait test [ exit echo printf pwd read break "
    "continue mkdir cat tac head tail nl less more bat batcat cut tr rev fold fmt pr column paste expand strings od "
    "hexdump jq zcat bzcat xzcat zstdcat base64 grep egrep fgrep rg ag ack ugrep zgrep ls eza du df wc stat file "
    "which whereis type command basename dirname realpath readlink seq diff colordiff cmp comm ps pgrep lsof free "
    "uname whoami id env printenv nproc uptime md5sum sha1sum sha256sum nm objdump readelf ldd dir findstr Get-Content "
    "Get-ChildItem Select-String Select-Object Set-Location Out-String Write-Host Write-Output"
)
_CHECKERS = word_set(
    "pytest py.test unittest jest vitest mocha _mocha rspec phpunit gotestsum ctest mypy dmypy pyright flake8 "
    "pylint eslint tsc tsgo vue-tsc rubocop shellcheck py_compile compileall"
)
_SUBCOMMANDS = {
    "git": "status diff log show blame grep ls-files ls-tree cat-file rev-parse rev-list merge-base describe shortlog",
    "go": "test build vet list version",
    "cargo": "test t nextest build b check c clippy doc tree metadata",
    "dotnet": "test build",
    "deno": "test check lint",
    "playwright": "test",
    "ruff": "check",
    "biome": "check lint ci",
    "golangci-lint": "run",
    "vite": "build",
    "systemctl": "status",
    "terraform": "plan validate show",
    "tofu": "plan validate show",
    "coverage": "report",
    **dict.fromkeys(("pip", "pip3"), "list show freeze check"),
    **dict.fromkeys(("django", "django-admin", "manage.py", "react-scripts"), "test check"),
    **dict.fromkeys(("kubectl", "oc"), "get describe logs top events"),
    **dict.fromkeys(("docker", "podman", "nerdctl", "docker-compose", "podman-compose"), "logs ps images inspect"),
}
_LOOKING_SUBCOMMANDS = {program: word_set(names) for program, names in _SUBCOMMANDS.items()}
# Programs that only look, unless they have one of these options.
_LOOKERS_UNLESS = {
    "sed": r"-[A-Za-z]*[if]|--in-place|(?:.{0,200}[/;{ ])?[gp\d,$]{0,20}[we](?: |$)|.{200}",
    "awk": r"-[if]|.{0,2000}(?:system|print[^;}]{0,200}[>|]|getline)|.{2000}",
    "tree": r"-o",
    "sort": r"-[A-Za-z]*o|--output",
    "uniq": r"[^-]",
    "yq": r"-[a-z]*i|--inplace",
    "date": r"-s|--set|\d",
    "journalctl": r"--(?:vacuum|rotate|flush|sync|setup|relinquish|update|cursor-file)",
    "dmesg": r"-[A-Za-z]*[cCDEn]|--(?:clear|read-clear|console)",
    "fd": r"-[A-Za-z]*[xX]|--exec",
}
_ACTING_OPTION = {program: re.compile(option, re.DOTALL) for program, option in _LOOKERS_UNLESS.items()}
_REWRITES = re.compile(r"--(?:fix|write|apply|unsafe|update|snapshot-update|auto-?correct|output=)|-update")
_SHORT_REWRITES = ("-u", "-a", "-A")  # of test runners and linters
_TASK_RUNNERS = word_set(
    "npm pnpm yarn bun make gmake just task rake turbo nx poe mise hatch pixi pdm rye composer gradle gradlew mvn mvnw "
    "tox nox"
)
_CHECKING_TASK = re.compile(
    r"(?:[\w-]*:)*?(?:t|tests?|check|lint|type-?check|build|compile|verify|all|ls|list|py\d*)"
    r"(?:[:_-](?:unit|integration|e2e|ci|all|cov|coverage|types?|fast|check|js|ts|py))*"
)
_TEST_SCRIPT = re.compile(r"(?:run[_-]?)?tests?\.(?:sh|py)")
_SETS_UP_A_SHELL = re.compile(r"(?:activate(?:\.\w+)?|[Aa]ctivate\.ps1|conda\.sh|nvm\.sh|\.env|\.cargo/env)$")
_LOG_FILE = re.compile(r"(?:^/dev/null|^\$null|^(?i:nul)|\.(?:log|out|output|err))$")
_SENDS_DATA = re.compile(r"-[A-Za-z]*[fFX]|--(?:method|field|raw-field|input)")
_KNOWN = _LOOKERS.union(_CHECKERS, _SUBCOMMANDS, _LOOKERS_UNLESS, _TASK_RUNNERS, ("gh", "find", "curl", "psql", "uv"))
_XARGS_OPTIONS = ("-n", "-I", "-P", "-L", "-d")


def is_harmless(simple: Simple) -> bool:
    """Whether we know that running it again changes nothing that matters. What we do not know is not."""
    if simple.starts_container or not all(_is_scratch(path, simple) for path in written(simple)):
        return False
    return _only_looks(simple.words)


def is_log_file(path: str) -> bool:
    return bool(_LOG_FILE.search(path[-20:]))


def runs_checks(words: list[str]) -> bool:
    """Whether it tests, lints or builds, or asks a tool how things stand."""
    program, arguments = words[0], words[1:]
    if program in _CHECKERS or _TEST_SCRIPT.fullmatch(program):
        return True
    if program.startswith("python") or program in ("bash", "sh"):
        script = arguments[0].rpartition("/")[2] if arguments else ""
        return script.endswith((".py", ".sh")) and runs_checks([script, *arguments[1:]])
    if program in ("node", "tsx"):
        return arguments[:1] == ["--test"]
    if program in _TASK_RUNNERS:
        return _has_checking_tasks(program, arguments)
    subcommand = next((word for word in arguments if word != "compose" and not word.startswith("+")), "")
    return subcommand in _LOOKING_SUBCOMMANDS.get(program, ())


def run_by(words: list[str]) -> list[str]:
    """The command that `xargs` or `find -exec` runs, if any."""
    if words[0] == "xargs":
        return unwrapped(after_options(words[1:], _XARGS_OPTIONS)).words
    return unwrapped(words[words.index("-exec") + 1 :]).words if "-exec" in words else []


def edits_in_place(words: list[str]) -> bool:
    return words[0] in ("sed", "perl") and any(word.startswith(("-i", "-pi", "--in-place")) for word in words)


def changes_files(simple: Simple) -> bool:
    return simple.appends or simple.words[0] in ("mv", "rm", "patch") or edits_in_place(simple.words)


def written(simple: Simple) -> list[str]:
    if simple.to_file and simple.to_file != "/dev/null":
        return [simple.to_file]
    return paths(simple) if simple.words[0] in ("tee", "patch") or edits_in_place(simple.words) else []


def _is_scratch(path: str, writer: Simple) -> bool:
    return not writer.appends and (is_log_file(path) or (writer.with_errors and runs_checks(writer.words)))


def _only_looks(words: list[str]) -> bool:
    program, arguments = words[0], words[1:]
    if program in _LOOKERS or arguments == ["--version"]:
        return True
    if acting := _ACTING_OPTION.get(program):
        return not any(map(acting.match, arguments))
    match program:
        case "source" | ".":
            return bool(arguments and _SETS_UP_A_SHELL.search(arguments[0][-20:]))
        case "conda" | "mamba" | "micromamba" | "nvm":
            return arguments[:1] in (["activate"], ["list"], ["use"])
        case "tee":
            return all(map(is_log_file, arguments))
        case "gh":
            looks = not {"view", "list", "checks", "watch", "status", "diff"}.isdisjoint(arguments[1:2])
            return looks or (arguments[:1] == ["api"] and not any(map(_SENDS_DATA.match, arguments)))
        case "find" | "xargs":
            acts = any(word.startswith(("-delete", "-fprint", "-fls", "-ok", "-execdir")) for word in arguments)
            inner = run_by(words)
            return not acts and arguments.count("-exec") < 2 and (not inner or inner[0] in _LOOKERS)
    if (program == "playwright" or program not in _SUBCOMMANDS) and any(word in _SHORT_REWRITES for word in arguments):
        return False
    return runs_checks(words) and not any(map(_REWRITES.match, arguments))


def _has_checking_tasks(program: str, arguments: list[str]) -> bool:
    if program in ("npm", "pnpm", "yarn", "bun"):  # they run one script, and the rest are its arguments
        task, *rest = after_options(arguments[arguments[:1] == ["run"] :], ("--filter", "-w")) or [""]
        return task in _CHECKERS or (task == "audit" and "fix" not in rest) or _is_checking(task)
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    tasks = [
        word
        for before, word in zip(["", *own], own)
        if before not in ("-C", "-f", "-j", "-pl", "--tests") and word[:1] != "-" and "=" not in word and word != "run"
    ]
    return all(map(_is_checking, tasks)) and (bool(tasks) or program in ("make", "gmake", "tox", "nox"))


def _is_checking(task: str) -> bool:
    return len(task) < 100 and bool(_CHECKING_TASK.fullmatch(task))


def is_known(program: str) -> bool:
    return program in _KNOWN
