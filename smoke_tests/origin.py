"""Describes where a report was made, so that its reader can tell whether it counts for an image."""

from __future__ import annotations

import glob
import os
import site
import sysconfig
from typing import Any

from smoke_tests.ranks import given_rank, job_size
from smoke_tests.records import Records

_DPKG_STATUS = "/var/lib/dpkg/status"


def origin_of(records: Records, directory: str) -> dict[str, Any]:
    """Return the report's fields about its job and its container. `directory` has the records."""
    size = job_size()
    job = {} if size is None else {"rank": given_rank(), "ranks": size}
    if records.lock is None:
        return job
    return {**job, "installed_later": _installed_later(directory, "base" in records.lock)}


def _installed_later(directory: str, has_base_image: bool) -> list[str]:
    """Return the packages that are newer than the build record.

    A native build gives all its files the same time, so these come from a derived image or were
    installed in the container. A base image's own files can have any time.
    """
    sites = [sysconfig.get_path("purelib")]
    files = {}
    if not has_base_image:
        sites.append(site.getusersitepackages())
        files[_DPKG_STATUS] = "Debian packages"
    for path in sites:
        for record in glob.glob(os.path.join(glob.escape(path), "*.dist-info", "RECORD")):
            files[record] = os.path.splitext(os.path.basename(os.path.dirname(record)))[0]
    built = os.path.getmtime(os.path.join(directory, "build.json"))
    present = filter(os.path.exists, files)
    return sorted(files[path] for path in present if os.path.getmtime(path) > built)
