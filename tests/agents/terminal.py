"""Runs an agent in a terminal, and answers it as its user would."""

import asyncio
import contextlib
import os
import pty
import re
import signal
import termios

_NOT_WORDS = re.compile(rb"\x1b\[[0-9;?<>=]*[A-Za-z]|\s")  # it moves the cursor in place of spaces


class Terminal:
    def __init__(self, keyboard):
        self._keyboard, self._shown = keyboard, b""

    def read(self):
        self._shown += os.read(self._keyboard, 1 << 16)

    async def until(self, *texts):
        """The first of them that it shows."""
        for _ in range(600):
            words = _NOT_WORDS.sub(b"", self._shown)
            if found := [text for text in texts if text.replace(" ", "").encode() in words]:
                return found[0]
            await asyncio.sleep(0.1)
        raise AssertionError(b" ".join(_NOT_WORDS.sub(b" ", self._shown).split()).decode(errors="replace"))

    async def press(self, *keys):
        for key in keys:
            await asyncio.sleep(1)  # a dialog ignores keys that come at once
            os.write(self._keyboard, key.encode())


@contextlib.asynccontextmanager
async def in_terminal(user, command):
    """Leaving waits for the program to end."""
    loop, (ours, theirs) = asyncio.get_running_loop(), pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    terminal = Terminal(ours)
    loop.add_reader(ours, terminal.read)
    process = await user.start(command, terminal=theirs, TERM="xterm")
    try:
        yield terminal
        await asyncio.wait_for(process.wait(), 30)
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
