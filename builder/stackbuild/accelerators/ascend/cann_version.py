"""Detects the version of an installed CANN.

This module also runs inside images, on Python 3.7, so it imports only the standard library.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

PRODUCTS = {
    "*-linux/ascend_toolkit_install.info": r"^version=(\S+)",
    "version.cfg": r"^\w+_running_version=\[[^:\]]*:([^\]]+)\]",
}
INTERNALS = ("compiler/version.info", "fwkacllib/version.info")


def products_in(texts: Callable[[str], list[str]]) -> list[str]:
    """Return the product versions, such as 6.3.RC1, that CANN's version files name.

    `texts` returns the contents of the files that match a glob pattern below CANN's home directory.
    """
    return [
        name
        for pattern, expression in PRODUCTS.items()
        for name in re.findall(expression, "\n".join(texts(pattern)), re.MULTILINE)
    ]


def mismatch(texts: Callable[[str], list[str]], pin: dict[str, Any]) -> str | None:
    """Describe the installed CANN if it differs from `pin`.

    Returns "" if it matches, and None if its version cannot be determined.
    """
    products, names = products_in(texts), "|".join(map(re.escape, pin["names"]))
    for product in products:
        if not re.fullmatch(rf"({names})([.-](alpha|beta)\S*)?", product, re.IGNORECASE):
            return f"CANN {product}"
    for text in (text for path in INTERNALS for text in texts(path)):
        for internal in re.findall(r"^Version=(\S+)", text, re.MULTILINE):
            if ".".join(internal.split(".")[:2]) == pin["internal"]:
                return ""
            if pin["internal"] and pin["is_internal_confirmed"]:
                return f"a CANN with the internal version {internal}, not {pin['internal']}"
    return "" if products else None
