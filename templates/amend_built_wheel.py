"""Rewrites the requirements of the wheel that was just built, as amendments.json says."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import sys
import zipfile
from pathlib import Path

from requires_dist import amended_metadata


def main() -> None:
    versions = json.loads(Path(__file__).with_name("amendments.json").read_bytes())
    for path in Path(sys.argv[1]).glob("*.whl"):
        original = path.with_suffix(".original")
        path.rename(original)
        with zipfile.ZipFile(original) as source, zipfile.ZipFile(path, "w") as target:
            name = next(n for n in source.namelist() if re.fullmatch(r"[^/]+-info/METADATA", n))
            metadata = amended_metadata(source.read(name), versions)
            digest = base64.urlsafe_b64encode(hashlib.sha256(metadata).digest()).rstrip(b"=")
            row = b"%s,sha256=%s,%d" % (name.encode(), digest, len(metadata))
            for member in source.infolist():
                content = metadata if member.filename == name else source.read(member)
                if member.filename == name.replace("/METADATA", "/RECORD"):
                    content = re.sub(rb"(?m)^%s,[^\r\n]*" % re.escape(name.encode()), row, content)
                target.writestr(member, content)
        original.unlink()


if __name__ == "__main__":
    main()
