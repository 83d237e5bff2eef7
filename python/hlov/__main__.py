"""The `hlov` command."""

import os
import sys

from hlov._command import PROGRAM, environment


def main() -> None:
    os.execve(PROGRAM, ["hlov", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
