import os
import sys

if __name__ == "__main__":
    # Run as a file, this directory comes first on the path. The package's parent belongs there.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    from smoke_tests.runner import main

    sys.exit(main())
