"""Starts `stackbuild-smoke`."""

import os
import sys

if __name__ == "__main__":
    # Python puts this directory first on the path, but imports need the package's parent there.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    from smoke_tests.runner import main

    sys.exit(main())
