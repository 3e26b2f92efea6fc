"""Runs an agent in a terminal, and answers it as its user would."""

import asyncio
import contextlib
import os
import pty
import signal
import termios

from support.wire import until
from tersely.filters.terminal import strip_escapes


class Terminal:
    def __init__(self, keyboard):
        self._keyboard, self._shown = keyboard, b""

    def read(self):
        self._shown += os.read(self._keyboard, 1 << 16)

    async def until(self, *texts):
        """The first of them that it shows."""
        try:
            return await until(lambda: next(filter(self._shows, texts), None), 60)
        except TimeoutError:
            raise AssertionError(self._screen()) from None

    def _shows(self, text):
        return "".join(text.split()) in "".join(self._screen().split())  # it moves the cursor in place of spaces

    def _screen(self):
        return strip_escapes(self._shown.decode(errors="replace"))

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
