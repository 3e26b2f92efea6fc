import pytest

from tersely.engines.tools.commands import understand


@pytest.mark.parametrize(
    "script, printing",
    [
        ("cd x && CI=1 timeout -k 5 60 uv run --with a pytest -q 2>&1 | tail -5", ["pytest -q"]),
        ("sudo -u dev env A=1 /opt/venv/bin/python3.12 -m pip install x", ["pip install x"]),
        ("bash -lc 'cd web && npx --yes vitest@3 run'", ["vitest run"]),
        ("git -C repo --no-pager status; pnpm --filter web exec tsc", ["git status", "tsc"]),
        ("cat > t.py <<'EOF'\ncat secret\nEOF\npytest t.py", ["pytest t.py"]),
        ("cat <<EOF > t.py && pytest t.py\nx\nEOF", ["pytest t.py"]),
        ("(cd a && make) > log; ./gradlew build", ["gradlew build"]),
    ],
)
def test_wrappers_and_silent_commands_are_seen_through(script, printing):
    command = understand(script)
    assert (list(command.printing), command.kinds) == (printing, {"run"})


@pytest.mark.parametrize(
    "script",
    [
        "wc -l a.py && sed -n 1,20p a.py",
        "pytest -q; tail -20 out",
        "git show HEAD~1:src/a.py | nl -ba",
        "for f in *.py; do echo $f; head $f; done",
        "find . -name '*.py' | xargs -n1 cat",
        r"find . -name '*.py' -exec cat {} \;",
        'echo "$(cat a.py)"',
        'x=$(cat a.py); echo "$x"',
        *('echo "$(cd web && cat f)"', 'echo "$(git show HEAD:f)"', 'echo "`sudo cat f`"'),
        'find . -name "cfg*" | while read f; do cat "$f"; done',
        r"find . -exec echo {} \; -exec cat {} \;",
        r"""find . -exec sh -c 'cat "$1"' _ {} \;""",
        "ls | xargs -I{} sh -c 'cat {}'",
        "xargs cat < list",
        *("unzip -p s.zip a.py", "tar -xOf s.tgz a.py", "gzip -dc a.py.gz"),
        "grep '' a.py",
        "kubectl exec web -- cat /etc/app",
        "python - <<EOF\nprint(open('a.py').read())\nEOF",
        "gh api repos/o/r/contents/a.py --jq .content | base64 -d",
        "git log -p -3",
        "if then (( this is no shell",
        "(" * 3000 + "ls" + ")" * 3000,
    ],
    ids=lambda script: script[:40],
)
def test_anything_that_may_print_a_file_or_a_diff_is_protected(script):
    assert understand(script).origin.protected


@pytest.mark.parametrize("script", ["pytest -v | grep PASSED", "rg -n x | wc -l", "npm test | awk '{print $1}'"])
def test_output_that_the_agent_picked_over_has_no_filter(script):
    assert understand(script).origin.commands == ()


@pytest.mark.parametrize(
    "script, repeatable",
    [
        ("npm run deploy", False),
        ("python manage.py migrate", False),
        ("curl -X POST http://localhost/jobs", False),
        ("git commit -m x && pytest", False),
        ("git stash && pytest", False),
        ("git branch -D old", False),
        ("find . -name '*.tmp' -print -delete", False),
        ("find . -name '*.tmp' | xargs rm -v; ls", False),
        ("sed -i 's/a/aa/' x.py && pytest", False),
        ("cat >> x.py <<EOF\nb\nEOF\npytest", False),
        ("cat > x.py <<EOF\nb\nEOF\npytest", True),
        ("pytest tests/test_deploy.py", True),
        ("gh run list --workflow Publish", True),
        ("cargo build --release", True),
        ("curl -sL http://localhost/releases", True),
    ],
)
def test_commands_that_are_unsafe_to_repeat(script, repeatable):
    command = understand(script)
    assert (command.repeatable and not command.changes_files) == repeatable
