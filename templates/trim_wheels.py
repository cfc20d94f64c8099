"""Deletes the files that omitted.json names from installed wheels, and updates each RECORD."""

from __future__ import annotations

import csv
import fnmatch
import glob
import json
import os
import re
import site


def trim(record: str, patterns: list[str]) -> None:
    """Delete the files in `record` that match `patterns`, and remove their rows."""
    home = os.path.dirname(os.path.dirname(record))
    with open(record, newline="", encoding="utf-8") as stream:
        rows = list(csv.reader(stream))
    with open(record, "w", newline="", encoding="utf-8") as stream:
        for row in rows:
            if not any(fnmatch.fnmatchcase(row[0], pattern) for pattern in patterns):
                csv.writer(stream).writerow(row)
                continue
            path = os.path.join(home, row[0])
            os.remove(path)
            if not os.listdir(os.path.dirname(path)):
                os.removedirs(os.path.dirname(path))


def main() -> None:
    with open(os.path.join(os.path.dirname(__file__), "omitted.json"), encoding="utf-8") as stream:
        omitted = json.load(stream)
    for record in glob.glob(os.path.join(site.getsitepackages()[0], "*.dist-info", "RECORD")):
        project = os.path.basename(os.path.dirname(record)).split("-")[0]
        trim(record, omitted.get(re.sub(r"[_.]+", "-", project).lower(), []))


if __name__ == "__main__":
    main()
