"""`block`."""

from mailfilter.cli.commands.allow import add_arguments as add_arguments
from mailfilter.cli.commands.allow import run as run
