"""Replaces installed wheels' METADATA with the files under amended/, and updates each RECORD."""

from __future__ import annotations

import base64
import csv
import hashlib
import site
from pathlib import Path


def main() -> None:
    amended, home = Path(__file__).with_name("amended"), Path(site.getsitepackages()[0])
    for path in amended.glob("*/METADATA"):
        name, content = path.relative_to(amended).as_posix(), path.read_bytes()
        (home / name).write_bytes(content)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record = (home / name).with_name("RECORD")
        rows = list(csv.reader(record.read_text("utf-8").splitlines()))
        with record.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(
                [name, f"sha256={digest}", len(content)] if row[0] == name else row for row in rows
            )


if __name__ == "__main__":
    main()
