"""Finds the command inside wrappers such as `sudo`, `uv run`, `docker exec`, `ssh` and `bash -c`."""

import re
from dataclasses import dataclass

_MOST_WRAPPERS = 12
_ASSIGNMENT = re.compile(r"(?:\$env:)?([A-Za-z_]\w*)(?:\[\w*\])?\+?=")
_SECRET_VARIABLE = re.compile(r"pass|pwd|token|secret|key|auth|cred", re.IGNORECASE)
_PYTHON = re.compile(r"python[\d.]*|py|pypy3?")
_WINDOWS_SUFFIXES = (".exe", ".cmd", ".bat", ".EXE", ".CMD", ".BAT")
_SCRIPT_OPTIONS = {
    **dict.fromkeys(("bash", "sh", "zsh", "dash", "ash", "su"), re.compile(r"-[a-z]*c")),
    **dict.fromkeys(("powershell", "pwsh"), re.compile(r"-c(?:ommand)?", re.IGNORECASE)),
    "cmd": re.compile(r"//?[cC]"),
    "nix-shell": re.compile(r"--run|--command"),
}


@dataclass(frozen=True, slots=True)
class _Wrapper:
    valued: str = ""  # its options that take a value
    operands: int = 0  # words between its options and the command: a host, a container, a duration
    remote: bool = False  # the command runs in another file system
    starts: bool = False  # it also starts a container, whose entry point may do anything
    after_dashes: bool = False  # the command follows `--`


_CONTAINER = (
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --net --platform "
    "-l --label -m --memory --cpus --gpus -h --hostname --add-host --cap-add --cap-drop --security-opt --shm-size "
    "--tmpfs --ulimit --device --pull --index --ipc --volumes-from"
)
_WRAPPERS: dict[str, _Wrapper] = {
    **dict.fromkeys(("nohup", "command", "exec", "unbuffer", "winpty", "setsid", "call", "cross-env"), _Wrapper()),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bun x", "bundle exec"), _Wrapper()),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "rye run", "devbox run", "corepack"), _Wrapper()),
    **dict.fromkeys(("asdf exec", "pyenv exec", "rbenv exec", "composer exec", "caffeinate"), _Wrapper()),
    **dict.fromkeys(("npx", "bunx", "pnpx"), _Wrapper("-p --package")),
    **dict.fromkeys(("sudo", "doas"), _Wrapper("-u -g -C --user")),
    **dict.fromkeys(("timeout", "gtimeout"), _Wrapper("-k -s --signal --kill-after", operands=1)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _Wrapper("-n --name -p --prefix --cwd")),
    **dict.fromkeys(("dotenv", "dotenv run", "dotenvx run", "env-cmd"), _Wrapper("-e -f -v --file --env-file")),
    **dict.fromkeys(
        ("mise exec", "mise x", "op run", "doppler run", "infisical run", "aws-vault exec"), _Wrapper(after_dashes=True)
    ),
    **dict.fromkeys(("direnv exec", "rustup run", "taskset", "flock"), _Wrapper("-w", operands=1)),
    **dict.fromkeys(("kubectl exec", "oc exec"), _Wrapper(remote=True, after_dashes=True)),
    "env": _Wrapper("-u -C"),
    "time": _Wrapper("-f -o"),
    "nice": _Wrapper("-n"),
    "ionice": _Wrapper("-c -n"),
    "stdbuf": _Wrapper("-i -o -e"),
    "xvfb-run": _Wrapper("-s -n"),
    "uvx": _Wrapper("--from --with -p --python"),
    "npm exec": _Wrapper("-w --workspace"),
    "uv run": _Wrapper("--with --with-requirements --extra --group --project --directory --package -p --python "
                       "--env-file"),
    "pipx run": _Wrapper("--spec"),
    "pixi run": _Wrapper("-e --environment --manifest-path"),
    "wsl": _Wrapper("-d --distribution -u --user --cd", remote=True),
    "ssh": _Wrapper("-b -c -D -E -F -i -J -l -L -m -o -p -R -S", operands=1, remote=True),
    "kubectl run": _Wrapper(remote=True, starts=True, after_dashes=True),
    "devcontainer exec": _Wrapper("--workspace-folder --config", remote=True),
    "compose exec": _Wrapper(_CONTAINER, operands=1, remote=True),
    "compose run": _Wrapper(_CONTAINER, operands=1, remote=True, starts=True),
}  # fmt: skip
_CONTAINER_TOOLS = ("docker", "podman", "nerdctl", "docker-compose", "podman-compose")
_WRAPPERS |= {f"{tool} {verb}": _WRAPPERS[f"compose {verb}"] for tool in _CONTAINER_TOOLS for verb in ("exec", "run")}
_COMPOSE_OPTIONS = ("-f", "--file", "-p", "--project-name", "--profile", "--env-file", "--project-directory")
# Options that come before a program's subcommand and take a value.
_LEADING_OPTIONS = {
    **dict.fromkeys(_CONTAINER_TOOLS, (*_COMPOSE_OPTIONS, "--context", "-c", "-H", "--host")),
    **dict.fromkeys(("kubectl", "oc"), ("-n", "--namespace", "--context", "--kubeconfig", "--server", "-s")),
    "git": ("-C", "-c", "--git-dir", "--work-tree"),
    "pnpm": ("--filter", "-F", "-C", "--dir"),
    "npm": ("--prefix", "-w", "--workspace"),
    "yarn": ("--cwd",),
    "bun": ("--filter", "--cwd"),
    "dotenv": ("-e", "-f", "-v", "--file"),
}
_MAY_WRAP = frozenset([*(name.partition(" ")[0] for name in _WRAPPERS), *_LEADING_OPTIONS, *_SCRIPT_OPTIONS])


@dataclass(slots=True)
class Unwrapped:
    words: list[str]  # the program's bare name, then its arguments
    script: str = ""  # what a shell among them is told to run
    remote: bool = False
    starts_container: bool = False
    doubtful: bool = False  # what we take for the program may be a value that lost its option or variable


def unwrapped(words: list[str]) -> Unwrapped:
    found = Unwrapped(words)
    for _ in range(_MOST_WRAPPERS):
        words = _after_assignments(found)
        if not words:
            return Unwrapped([])
        program, rest = _bare_name(words[0]), words[1:]
        if program in _LEADING_OPTIONS:
            rest = _from_subcommand(program, rest)
        found.words = [program, *rest]
        if program in _MAY_WRAP:
            inner = _inside(program, rest, found)
        else:
            inner = rest[rest.index("-m") + 1 :] if "-m" in rest[:4] and _is_python(program, rest) else []
        if not inner:
            break
        found.words = inner
    return found


def after_options(words: list[str], taking_values: tuple[str, ...] | list[str] = ()) -> list[str]:
    position = 0
    while position < len(words) and words[position].startswith("-"):
        position += 2 if words[position] in taking_values else 1
    return words[position:]


def _after_assignments(found: Unwrapped) -> list[str]:
    for position, word in enumerate(found.words):
        if not ("=" in word and (assigned := _ASSIGNMENT.match(word))):
            return found.words[position:]
        found.doubtful |= assigned.end() == len(word) or bool(_SECRET_VARIABLE.search(assigned[1]))
    return []


def _bare_name(path: str) -> str:
    name = path.rpartition("/")[2].rpartition("\\")[2]
    name = name[:-4].lower() if name.endswith(_WINDOWS_SUFFIXES) else name
    return name.partition("@")[0] or name


def _is_python(program: str, arguments: list[str]) -> bool:
    """And no script comes before `-m`, which would make it the script's option."""
    before = arguments[: arguments.index("-m")]
    return bool(_PYTHON.fullmatch(program)) and not after_options(before, ("-W", "-X"))


def _from_subcommand(program: str, arguments: list[str]) -> list[str]:
    rest = after_options(arguments, _LEADING_OPTIONS[program])
    return ["compose", *after_options(rest[1:], _COMPOSE_OPTIONS)] if rest[:1] == ["compose"] else rest


def _inside(program: str, rest: list[str], found: Unwrapped) -> list[str]:
    """The words of the command that this one wraps. A script is put in `found` instead."""
    if option := _SCRIPT_OPTIONS.get(program):
        found.script = _script(program, rest, option)
        return []
    if program in _CONTAINER_TOOLS and rest[:1] in (["compose"], ["container"]):
        rest = rest[1:]
    if rest and (wrapper := _WRAPPERS.get(f"{program} {rest[0]}")):
        rest = rest[1:]
    elif not (wrapper := _WRAPPERS.get(program)) or (program == "command" and rest[:1] in (["-v"], ["-V"])):
        return []
    inner = _command_after(wrapper, rest)
    if inner[:1] == ["test"] and found.words[1] == "run":  # a task of that name, and not the shell's `test`
        return []
    if inner:
        skipped = rest[: len(rest) - len(inner)]
        known = ("--", *wrapper.valued.split())
        found.doubtful |= any(word[:1] == "-" and "=" not in word and word not in known for word in skipped)
        found.doubtful |= wrapper.starts
        found.remote |= wrapper.remote
        found.starts_container |= wrapper.starts
    if program == "ssh" or (program == "pixi" and len(inner) == 1):  # they hand their words to a shell
        found.script = " ".join(inner)
        return []
    return inner


def _command_after(wrapper: _Wrapper, arguments: list[str]) -> list[str]:
    if wrapper.after_dashes:
        return arguments[arguments.index("--") + 1 :] if "--" in arguments else []
    inner = after_options(arguments, wrapper.valued.split())[wrapper.operands :]
    inner = inner[inner[:1] == ["--"] :]
    return [] if inner and inner[0].startswith("-") else inner


def _script(program: str, arguments: list[str], option: re.Pattern[str]) -> str:
    for position, word in enumerate(arguments[:6], 1):
        if option.fullmatch(word):
            takes_the_rest = program in ("cmd", "powershell", "pwsh")
            return " ".join(arguments[position : None if takes_the_rest else position + 1])
        if word.endswith((".sh", ".ps1")):  # the options after it are its own
            break
    return ""
