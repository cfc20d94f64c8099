"""Reads the index and mirror URLs that the user has configured for pip, uv, conda and apt."""

from __future__ import annotations

import configparser
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from stackbuild.fileio import parse_toml
from stackbuild.user_directories import config_files, home_files

APT_DIRECTORY = Path("/etc/apt")

_DEBIAN_SUITE = re.compile(r"(bullseye|bookworm|trixie|forky|sid|testing|(old)*stable)(-security)?")


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except OSError:
        return ""


def pip_options() -> dict[str, str]:
    """Return the options that `pip install` would use, by name."""
    files = [directory / "pip/pip.conf" for directory in _system_config_directories()]
    files += [Path("/etc/pip.conf"), *home_files(".pip/pip.conf")]
    files += [*config_files("pip/pip.conf"), Path(sys.prefix) / "pip.conf"]
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if chosen == os.devnull else [*files, Path(chosen)]
    options: dict[str, str] = {}
    for section in ("global", "install"):
        for path in files:
            parser = configparser.RawConfigParser(strict=False)
            with suppress(configparser.Error):
                parser.read_string(_text_of(path))
                options.update((key.replace("_", "-"), text) for key, text in parser.items(section))
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            options[name[4:].lower().replace("_", "-")] = value
    return options


def uv_index() -> str | None:
    """Return the default index that is configured for uv, if any."""
    if url := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        return re.sub(r"^[\w.-]+=", "", url)
    for config in _uv_configs():
        with suppress(LookupError, TypeError, AttributeError):
            defaults = [index["url"] for index in config.get("index", []) if index.get("default")]
            others = (config.get("index-url"), config.get("pip", {}).get("index-url"))
            if url := next(filter(None, (*defaults, *others)), None):
                return str(url)
    return None


def uv_extra_indexes() -> list[tuple[str | None, str, bool]]:
    """Return the name, if any, the URL and the `explicit` flag of each of uv's other indexes."""
    found: list[tuple[str | None, str, bool]] = []
    for (
        text
    ) in f"{os.environ.get('UV_INDEX', '')} {os.environ.get('UV_EXTRA_INDEX_URL', '')}".split():
        named = re.fullmatch(r"([A-Za-z0-9][\w.-]*)=(.+)", text)
        found.append((named[1].lower(), named[2], False) if named else (None, text, False))
    for config in _uv_configs():
        with suppress(LookupError, TypeError, AttributeError):
            for index in (one for one in config.get("index", []) if not one.get("default")):
                name = index["name"].lower() if "name" in index else None
                found.append((name, str(index["url"]), bool(index.get("explicit"))))
            found += ((None, str(url), False) for url in config.get("extra-index-url", []))
    return found


def _uv_configs() -> Iterator[dict[str, Any]]:
    system = (one / "uv/uv.toml" for one in (*_system_config_directories(), Path("/etc")))
    for path in (*config_files("uv/uv.toml"), *system):
        with suppress(ValueError):
            yield parse_toml(_text_of(path))


def conda_forge_channel() -> str | None:
    """Return the conda-forge mirror that is configured for conda or mamba, if any."""
    files = home_files(".mambarc", ".condarc", ".conda/.condarc")
    files += [*config_files("conda/.condarc"), Path("/etc/conda/.condarc")]
    if chosen := os.environ.get("CONDARC"):
        files.insert(0, Path(chosen))
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        return f"{alias.rstrip('/')}/conda-forge"
    for path in files:
        with suppress(yaml.YAMLError, TypeError, AttributeError):
            config = yaml.safe_load(_text_of(path)) or {}
            for channel in config.get("channels") or []:
                if "://" in channel and channel.rstrip("/").endswith("/conda-forge"):
                    return str(channel)
            custom = (config.get("custom_channels") or {}).get("conda-forge")
            if parent := custom or config.get("channel_alias"):
                return f"{parent.rstrip('/')}/conda-forge"
    return None


def debian_mirrors(*, security: bool) -> list[str]:
    """Return the Debian mirrors in this host's apt sources. Other distributions have none."""
    found = []
    for url, suite, options in _apt_sources():
        is_third_party = "signed-by" in options.lower() and "debian-archive" not in options
        match = _DEBIAN_SUITE.fullmatch(suite)
        if match and bool(match[3]) == security and not is_third_party:
            found.append(url)
    return list(dict.fromkeys(url for url in found if re.match(r"https?://|file:/", url)))


def _apt_sources() -> Iterator[tuple[str, str, str]]:
    parts = APT_DIRECTORY / "sources.list.d"
    for path in (APT_DIRECTORY / "sources.list", *sorted(parts.glob("*.list"))):
        line = r"^[ \t]*deb[ \t]+(\[.*?\][ \t]+)?(\S+)[ \t]+(\S+)[ \t].*\bmain\b"
        for options, url, suite in re.findall(line, _text_of(path), re.MULTILINE):
            yield url, suite, options
    for path in sorted(parts.glob("*.sources")):
        for stanza in re.split(r"\n\s*\n", _text_of(path)):
            fields = {k.lower(): v for k, v in re.findall(r"^([\w-]+):(.*)", stanza, re.MULTILINE)}
            if fields.get("enabled", "").strip() == "no":
                continue
            options = f"signed-by={fields['signed-by']}" if "signed-by" in fields else ""
            for url in fields.get("uris", "").split():
                for suite in fields.get("suites", "").split():
                    yield url, suite, options


def _system_config_directories() -> list[Path]:
    return [Path(name) for name in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
