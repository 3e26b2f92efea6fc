import pytest

from support.conversations import Step, shell
from support.rtk import sent

LITE = {"autoTriggerTokens": 0}
STACKED = {"defaultMode": "stacked"}


def seen(output, command="python job.py", settings=LITE):
    return sent([shell(command, output)], settings)[0]


def frames(said=""):
    return "".join(f"\rimporting {n}/40 ({n * 5 // 2}%){said * (n in (17, 18, 30))}" for n in range(1, 41))


def test_redrawn_progress_goes_with_a_note_and_an_overdrawn_error_stays():
    text = seen(frames() + "\nerror: 3/4 lost\rretrying\n")
    assert text == "importing 40/40 (100%)\nerror: 3/4 lost\rretrying\n[tersely: redrawn progress removed]\n"


@pytest.mark.parametrize("settings", [LITE, STACKED])
def test_a_message_on_a_redrawn_line_stays(settings):
    text = seen(frames(" skipped a duplicate row"), settings=settings)
    assert text.count("skipped a duplicate row") == 3 and "19/40" not in text


@pytest.mark.parametrize(
    "row",
    ["{name},{n}%,ok", "{n},{n}%,ok", "{n}\t{n} MB", "{name} is {n}% full", "sensor {n} reads {share}%"],
)
def test_rows_that_end_in_a_carriage_return_stay(row):
    names = ["north", "south", "east", "west", "centre", "coast", "hills", "lakes"] * 2
    output = "".join(
        row.format(name=f"{a}{b}", n=n, share=n * 37 % 100) + "\r"
        for n, (a, b) in enumerate(zip(names, "abcdefghijklmnop"))
    )
    assert seen(output) == output


COLOURED = "".join(f"\x1b[32mok\x1b[0m module_{n}.py\n" for n in range(30))


def test_colours_go_with_a_note_and_a_repeat_has_them():
    first, again = sent([shell("ls --color=always", COLOURED)] * 2, LITE)
    assert "\x1b" not in first and first.endswith("[tersely: colours removed; rerun with `# tersely:raw` to see all]\n")
    assert again == COLOURED


@pytest.mark.parametrize("settings", [LITE, STACKED])
def test_colour_that_may_be_the_answer_stays(settings):
    lights = "\x1b[32m●\x1b[0m worker of the night shift\n" * 20 + "\x1b[31m●\x1b[0m worker of the night shift\n" * 9
    assert seen(lights, "git lights", settings) == seen(lights, "./lights", settings) == lights


def test_colour_that_could_not_be_had_again_stays():
    assert seen(COLOURED, "./deploy.sh") == COLOURED
    assert sent([Step("mcp__shop__order", {"item": "a"}, COLOURED)], LITE) == [COLOURED]
