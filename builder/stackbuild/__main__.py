"""Runs the command line for `python -m stackbuild`."""

from stackbuild.cli.main import main

main()
