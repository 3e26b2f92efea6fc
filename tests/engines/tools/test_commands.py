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
        ("case $1 in a) make;; *) true;; esac; f() { cd x; }; [[ -n $a && (-f b) ]] && tsc", ["make", "tsc"]),
        ("for n in $(seq 3); do make |\n tail; done # pytest", ["make"]),
        ("a=(1 2); ((n <<= 1)); time (make) <<<x", ["make"]),
        ("bash -c 'pytest -k '\"'\"'a b'\"'\"", ["pytest -k a b"]),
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
        ("cat > x.py <<EOF\nb\nEOF\npytest", False),
        ("pytest tests/test_deploy.py", True),
        ("gh run list --workflow Publish", True),
        ("cargo build --release", True),
        ('psql -c "TRUNCATE orders" && pytest -v', False),
        ("redis-cli flushall; pytest", False),
        ("./reset; pytest", False),
        ("source setup.sh && pytest", False),
        ("pytest $(./reset)", False),
        ('echo "`./reset`"; pytest', False),
        ("pytest | ./upload", False),
        ("pytest; git checkout .", False),
        ("git diff > work.patch; pytest", False),
        ("python wipe.py -m pytest", False),
        ("docker run img pytest", False),
        ("docker compose down -v; docker compose logs", False),
        ("make clean test", False),
        ("npm run test:reset-db", False),
        ("ruff check --fix", False),
        ("jest -u", False),
        ("tox -e publish", False),
        ("tox -e py314; docker ps -a; git grep -A 3 add", True),
        ("journalctl --vacuum-time=1s", False),
        ("sort -o a.txt a.txt", False),
        ("sed -n 'w copy' a", False),
        ("ls | xargs ./wipe", False),
        ("gh api -XDELETE repos/a/b", False),
        ("if then (( this is no shell", False),
        ("cd api && . .venv/bin/activate && CI=1 pytest -v 2>&1 | tee run.log | tail -5", True),
        ("ssh box 'docker compose exec api pytest'", True),
        ("npm run test:unit -- --watch=false; make -j 4 -C lib check", True),
        ("python manage.py test shop", True),
        ("git ls-files | xargs grep -n add | sed -n 1,20p | awk '{print $1}'", True),
    ],
)
def test_only_commands_that_are_known_to_be_harmless_may_be_repeated(script, repeatable):
    command = understand(script)
    assert command.repeatable == repeatable


@pytest.mark.parametrize(
    "script, program",
    [
        ("CI=1 acme-cli build", "acme-cli"),
        ("widget", "widget"),
        ("./gen_docs.sh", "gen_docs.sh"),
        ("GH_TOKEN=x sudo -E gh pr list", "gh"),
        ("GH_TOKEN= ghp_abcdefgh gh pr list", ""),
        ("A= swordfish gh pr list", ""),
        ("PGPASSWORD=correct horse psql", ""),
        ("sudo --prompt swordfish ls", ""),
        ("docker run img swordfish now", ""),
        ("ghp_abcdefgh gh", ""),
        ("Zm9vYmFyQmF6UXV4 x", ""),
        ("$TOKEN x", ""),
        ("hunter2\n", ""),
    ],
)
def test_the_program_is_never_a_secret_or_an_argument(script, program):
    assert understand(script).program == program


def test_a_long_heredoc_or_string_is_skipped_whole():
    body = "$a ${b} $(c) " * 20_000
    assert understand(f"cat > a.sh <<EOF\n{body}\nEOF\necho '{body}' > b.sh; pytest").printing == ("pytest",)


@pytest.mark.parametrize("piece", ["a;", "$(", "${", '"$(a)', "a|", "`a`", "(a;b)|", "sh -c a;"])
def test_a_line_of_too_many_parts_is_given_up_as_one_that_may_do_anything(piece):
    command = understand(piece * 100_000)
    assert command.origin.protected and not command.repeatable
