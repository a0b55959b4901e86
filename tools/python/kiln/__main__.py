"""The `kiln` command."""

import os
import sys

from . import COMMAND


def main() -> None:
    os.execv(COMMAND, ["kiln", *sys.argv[1:]])


if __name__ == "__main__":
    main()
