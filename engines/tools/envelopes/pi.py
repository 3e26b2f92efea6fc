"""pi: bare output, with a last line where a command failed or a read stopped early."""

import re

from .envelope import Agent
from .receipts import receipt

_RECEIPT = re.compile(r"Successfully (?:replaced (?:text|\d+ block\(s\)) in|wrote(?: \d+ bytes)? to) ")

AGENT = Agent(
    ("bash", "read", "edit", "write"),
    lambda text, action, precedents: receipt(text, _RECEIPT, action, precedents),
    trailing=(
        r"\n\n*Command (?:exited with code (-?\d{1,10})|timed out[^\n]*|aborted)\s*",
        r"\n\n\[\d+ more lines in file\. [^\n]*\]",
    ),
)
