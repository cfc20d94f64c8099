"""Renders a catalogue as HTML. All text that comes from an image is escaped."""

from __future__ import annotations

import base64
import collections
import hashlib
import re
from collections.abc import Sequence

import jinja2

from stackbuild import __version__, resources
from stackbuild.catalogue.entry import CatalogueEntry
from stackbuild.catalogue.sharing import Sharing
from stackbuild.fileio import human_size


def render_page(title: str, entries: Sequence[CatalogueEntry], sharing: Sharing) -> bytes:
    """Return the catalogue as one self-contained HTML page in UTF-8."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(resources.TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(size=human_size, percent_of=_percent_of, counted=_counted)
    style = (resources.TEMPLATES / "report.css").read_text("utf-8")
    page = environment.get_template("report.html.j2").render(
        title=title,
        entries=entries,
        anchors=_anchors(entries),
        sharing=sharing,
        style=style,
        # The Content Security Policy allows only this style sheet, so SVG attributes size the bars.
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        version=__version__,
    )
    # JSON and file names can contain lone surrogates.
    return page.encode(errors="replace")


def _percent_of(part: int, whole: int) -> str:
    return f"{100 * part / max(whole, 1):.2f}%"


def _counted(names: Sequence[str]) -> str:
    """Join names and count repeated ones, such as those of a server's eight identical GPUs."""
    counts = collections.Counter(names).items()
    return ", ".join(name if count == 1 else f"{count} x {name}" for name, count in counts)


def _anchors(entries: Sequence[CatalogueEntry]) -> list[str]:
    """Return each entry's anchor. It is based on the name, so links survive a rebuild."""
    anchors, seen = [], collections.Counter[str]()
    for entry in entries:
        anchor = re.sub(
            r"[^a-z0-9.]+", "-", f"{entry.name[:128]}-{entry.image.architecture}".lower()
        )
        seen[anchor] += 1
        anchors.append(anchor if seen[anchor] == 1 else f"{anchor}-{seen[anchor]}")
    return anchors
