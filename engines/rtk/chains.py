"""Which part of a chain's output belongs to which filter. Commands print in order, and that is all we know."""

from collections.abc import Sequence

from ...filters.filter import Filter, Share
from ...filters.selection import Catalogue
from ..tools.commands import Command, understand


def shares_of(filters: Sequence[Filter], command: Command | None, catalogue: Catalogue) -> list[Share]:
    if command is None or (len(command.origin.commands) < 2 and "selected" not in command.kinds):
        return [Share(item) for item in filters]
    commands = command.origin.commands
    named = [catalogue.named_by(each) for each in commands]
    runners = [command.origin.opaque and understand(written).origin.opaque for _, written in commands]
    # The origin leaves out a pipeline that picks its lines over, so its place in the chain is not known.
    complete = "selected" not in command.kinds
    shares = []
    for item in filters:
        owns = [item in found for found in named]
        owns = owns if any(owns) else runners
        shares.append(Share(item, complete and owns[0], complete and owns[-1], complete and all(owns)))
    return shares
