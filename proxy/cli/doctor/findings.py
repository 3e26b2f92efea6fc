from typing import Literal

Finding = tuple[Literal["ok", "note", "FAIL"], str, str]  # the verdict, its subject, and what was found
