"""The command that makes a journal: python -m remit.target init PATH."""

import argparse
import sys

from . import JournalError, create_journal


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m remit.target")
    commands = parser.add_subparsers(required=True, dest="command")
    init = commands.add_parser("init", help="make the journal of a new target")
    init.add_argument("path")
    try:
        create_journal(parser.parse_args().path)
    except JournalError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
