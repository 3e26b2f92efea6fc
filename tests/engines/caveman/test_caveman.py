import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tersely.config.settings import CavemanConfig
from tersely.engines.caveman import condense, is_prose
from tersely.engines.caveman.rules import all_rules
from tersely.engines.model.tokens import count_tokens

CONFIG = CavemanConfig(minMessageLength=0)
INTENSITIES = ("lite", "full", "ultra")
INTRO = "We found that the parser is slow and that it has to be replaced."
SHORT_INTRO = "We found that parser is slow and that it has to be replaced."
REPORT = """## Findings

The worker reads the queue once a second, and it drops any job that is older than the deadline.
That explains why the nightly export is missing from the archive.

```python
if job.age > deadline:
    return None
```

- Raise the deadline for exports, because they wait for the backup to finish.
- Log each job that is dropped, so that the next loss can be seen.
"""

each_rule = pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def ultra(text, **changes):
    return condense(text, "ultra", CONFIG.with_changes(changes)).text


def test_rule_names_and_phrases_are_unique():
    names = [rule.name for rule in all_rules()]
    phrases = [phrase for rule in all_rules() for phrase, _ in rule.spellings()]
    assert len(names) == len(set(names))
    assert len(phrases) == len(set(phrases))


@each_rule
def test_example(rule):
    before, after = rule.example
    others = [other.name for other in all_rules() if other is not rule]
    alone = CONFIG.with_changes({"skipRules": others})
    assert condense(before, rule.intensity, alone) == (after, (rule.name,))
    assert count_tokens(after) < count_tokens(before)
    for milder in INTENSITIES[: INTENSITIES.index(rule.intensity)]:
        assert condense(before, milder, alone) == (before, ())


@each_rule
def test_every_phrase_saves_tokens(rule):
    for phrase, shorter in rule.spellings():
        assert count_tokens(" ".join(f"so {shorter} it".split())) < count_tokens(f"so {phrase} it"), phrase


@pytest.mark.parametrize(
    "span",
    [
        "```\nRead the file.\n\nLet me check the rest.\n```",
        "~~~\nRead the file.\n~~~",
        "```\nRead the file of an unclosed fence.",
        "````\n```\nRead the file.\n```\nRead the log.\n````",
        "```markdown\n```sh\nls\n```\nRead the file.\n```",
        "1. Run:\n   ```\n\nRead the file.\n   ```",
        "Run this: ```sh\n\nRead the file.\n```",
        "    Read the file.",
        "\tRead the file.",
        "for the in items:\n  print(the value)\nx = the thing\nreturn the value",
        "echo the value, twice.",
        "cat <<EOF\nRead the file.\nEOF",
        'x = """\n\nRead the file.\n"""',
        "/*\nRead the file.\n*/",
        "Run `read the file` or ``a ` and the file``.",
        "@@ -1 +1 @@\n Read the file.\n- Read the log.",
        "- Read the file.\n+ Read the log.",
        "*** Begin Patch\nRead the file.\n*** End Patch",
        "<<<<<<< SEARCH\nRead the file.\n=======\nRead the log.\n>>>>>>> REPLACE",
        'It says "read the file" and “read the log”.',
        'It says "read\nall of the file".',
        "It says 'don't read the file' and ‘read the log’.",
        "> Read the file\nand then the log.",
        r"So $x + the y$ and \(x the value\) hold.",
        "$$\nRead the value.\n$$",
        "| Read the file | in order to test |",
        "## Read the file",
        "Read the file\n=============",
        "<write>\n\nRead the file.\n</write>",
        "<!-- Read the file. -->",
        "See [all the docs](https://example.com/the/docs).",
        "See src/the/file, the_name, the.name, the-name and v1.2-the now.",
        "It raised TypeError: the value is not a function.",
        "It printed error: could not open the file.",
        "It printed error[E0382]: use of the moved value.",
        "It printed FAILED because the value was wrong.",
        "It printed ENOENT: could not find the file.",
        "It lives in /home/ann/Save the Date/invite.html now.",
        "Both **renders the header** and *add a comment* fail.",
        "Try jest -t renders the header.",
        "It printed AssertionError: not empty\nIt had a value in the slot.",
        "- Please enter valid input.",
        "It shows this text: Please try again.",
        "It shows only this line:\n\nThank you!",
        "It printed app.c:3:9: unused in the function.",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_protected_span_survives_while_prose_is_condensed(span, newline):
    assert ultra(f"{INTRO}\n\n{span}".replace("\n", newline)) == f"{SHORT_INTRO}\n\n{span}".replace("\n", newline)


@pytest.mark.parametrize("span", ["```\nx\n```", "`x`", '"x"', "<b>x</b>", "## Title", "It printed error: x"])
def test_protection_ends(span):
    assert ultra(f"{span}\n\n{INTRO}") == f"{span}\n\n{SHORT_INTRO}"


@pytest.mark.parametrize(
    "sentence",
    [
        "Make sure that backups exist.",
        "Delete just that file.",
        "Plan A uses a and b, then adds a to b.",
        "If a is zero, call it with a instead.",
        "It has a few bugs, uses a lot of memory and runs twice a day.",
        "It has a single owner, and it is not a leak.",
        "So the two tests are the only ones, and the first is the most useful.",
        "It is not the cause, and we cannot simply retry.",
        "It might be essentially right, but I think it probably is not.",
        "Apply them in order to verify each step.",
        "Let me know if that fails.",
        "They met in The Hague.",
        "It is hard to please everyone.",
        "Result: Perfect! It matched.",
    ],
)
def test_meaning_survives(sentence):
    assert ultra(f"{INTRO} {sentence}") == f"{SHORT_INTRO} {sentence}"


@pytest.mark.parametrize(
    "other",
    [
        "กรุณาตรวจสอบ the parser อีกครั้ง",
        "请检查 the parser 是否正常",
        "これは the parser のバグです",
        "Проверьте the parser ещё раз",
        "Ich habe the parser geprüft, und er ist nicht schnell.",
        "Je pense que the parser est lent dans ce cas.",
        "Voy a revisar the parser para ver por qué falla.",
        "Il problema è che the parser non funziona.",
    ],
)
def test_other_languages_and_mixed_text_pass(other):
    for text in (other, f"{INTRO}\n\n{other}"):
        assert condense(text, "ultra", CONFIG) == (text, ())


def test_symbols_loan_words_and_quoted_scripts_are_still_english():
    rest = ' ✅ It takes 5 µs → "你好" in our café \ud800.'
    assert ultra(INTRO + rest) == SHORT_INTRO + rest


@pytest.mark.parametrize(
    "text",
    [
        f"{INTRO}\n<system-reminder>Stay in plan mode.</system-reminder>",
        f"Base directory for this skill: /skills/review\n\n{INTRO}",
        f"---\nname: review\n---\n\n{INTRO}",
        f"# AGENTS.md instructions\n\n{INTRO}",
    ],
)
def test_instructions_pass(text):
    assert ultra(text) == text


def test_settings():
    assert ultra(INTRO, skipRules=["definite-article", "unknown"]) == INTRO
    assert ultra(INTRO, skipRules=[rule.name for rule in all_rules()]) == INTRO
    assert ultra(INTRO, minMessageLength=len(INTRO) + 1) == INTRO
    assert ultra(INTRO, minMessageLength=len(INTRO)) == SHORT_INTRO


def test_preserve_patterns_count_characters():
    text = "✅✅✅ \ud800 It reads the Ledger, and then the log of the Ledger."
    assert ultra(text, preservePatterns=["the L\\w+", "z*"]) == text.replace("the log", "log")


def test_an_edit_that_changes_the_protected_spans_is_undone():
    assert ultra(INTRO, preservePatterns=["that parser"]) == INTRO


def test_never_under_half():
    text = "I apologize for the confusion. It is that."
    assert ultra(text) == text


@pytest.mark.parametrize(
    "unit", ["$\\", "`", "` ``", "<a ", "<a>", "[", '"', " '", "-\n", "=", "error:", " the", "\n", " ", "“", "\\("]
)
def test_long_repetition_finishes(unit):
    text = f"{INTRO}\n\n" + unit * (40_000 // len(unit))
    assert ultra(text).startswith("We found")
    assert not is_prose(text)


@pytest.mark.parametrize("text", [REPORT, REPORT.replace("\n", "\r\n"), f"{INTRO} {INTRO}"])
def test_prose(text):
    assert is_prose(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "the\nnotes\nof the day\na.txt",
        "NAME      STATE     NOTE\nthe app   running   It is in the pool.\nthe db    stopped   It is out of it.",
        f"| name | note |\n|---|---|\n| a | {INTRO} |\n| b | {INTRO} |",
        f"2025-01-01 10:00:00 {INTRO}\n2025-01-01 10:00:01 {INTRO}",
        f"[worker] {INTRO}\nINFO {INTRO}",
        "Starting the server.\nLoading the config.\nIt is ready.",
        f"> app@1.0.0 build\n> tsc\n\n{INTRO}\n{INTRO}",
        f"def run():\n    # {INTRO}\n    # {INTRO}\n    return 1",
        f"     1\t{INTRO}\n     2\t{INTRO}",
        f"notes.md:1:{INTRO}\nplan.md:7:{INTRO}",
        json.dumps({"report": REPORT}),
        f"The user rejected this call and wants you to stop. {INTRO}",
        f"Error: the page could not be fetched. {INTRO} {INTRO}",
        "Der Dienst liest die Warteschlange und verwirft alte Aufträge. Das ist nicht gut, weil wir sie noch brauchen.",
    ],
)
def test_not_prose(text):
    assert not is_prose(text)


PHRASES = [phrase for rule in all_rules() for phrase in rule.phrases]
MARKS = ["\n", "\r\n", "\n\n", "\n    ", "\n- ", "`", "```", '"', "'", "$", "<b>", "</b>", "error:", "\ud800", "."]
WORDS = ["the parser", "with a queue", "and it", "not", "might", "three", "before", "check", "Then"]
texts = st.lists(st.one_of(*map(st.sampled_from, (PHRASES, MARKS, WORDS))), max_size=30).map(" ".join)


@quick
@given(texts | st.text(), st.sampled_from(INTENSITIES))
def test_promises(text, intensity):
    result = condense(text, intensity, CONFIG)
    assert result == condense(text, intensity, CONFIG)
    assert len(text) / 2 <= len(result.text) <= len(text)
    assert bool(result.rules) == (result.text != text)
    assert bool(result.text.strip()) == bool(text.strip())
    for kept in ("not", "might", "three", "before", "`", "\ud800"):
        assert result.text.split().count(kept) == text.split().count(kept)
    assert result.text.count("\n    ") == text.count("\n    ")
    assert is_prose(text) in (True, False)


@quick
@given(texts)
def test_a_fence_keeps_anything(code):
    block = f"\n\n~~~\n{code}\n~~~\n"
    assert ultra(INTRO + block) == SHORT_INTRO + block


def test_lite_drops_everyday_politeness_and_filler():
    said = (
        "Sure! I'd be happy to help. Basically, the problem is that the server is really slow, and the cache is not "
        "really used. Please restart nginx in order to save memory; the rest is basically the same. Thanks!"
    )
    assert condense(said, "lite", CONFIG).text == (
        "the problem is that the server is slow, and the cache is not really used. restart nginx to save memory; "
        "the rest is basically the same."
    )
