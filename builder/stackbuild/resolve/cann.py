"""Locks CANN's installers. Where Huawei has published a hash, nothing is downloaded."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

from stackbuild.accelerators.ascend.config import AscendConfig
from stackbuild.accelerators.ascend.licence import Licence
from stackbuild.facts.rows import within
from stackbuild.facts.tables import vendor_hashes
from stackbuild.fetch.unhashed import download_and_hash, is_web_page
from stackbuild.fileio import sha256_of_file
from stackbuild.findings import BadInput, Fault, Finding, Unavailable, error
from stackbuild.lockfile.locked_file import LockedFile, Source
from stackbuild.net.http import FetchFailed
from stackbuild.net.sources import find_in
from stackbuild.platforms import PLATFORMS, Platform
from stackbuild.stack.accelerator_sections import Installer, Installers
from stackbuild.stack.file import StackFile
from stackbuild.workspace import Workspace

VENDOR_DIRECTORY = "https://ascend-repo.obs.cn-east-2.myhuaweicloud.com/CANN/CANN%20{version}/"


def installer_names(component: str, config: AscendConfig, platform: Platform) -> list[str]:
    """Return the file names that Huawei may use for an installer, most likely first."""
    names = []
    for version in config.names:
        tail = f"{version}_linux-{platform.machine}"
        if component != "kernels":
            stems = [f"Ascend-cann-{component}_{tail}"]
        elif within(config.order, ">=8.5.0a0"):
            stems = [f"Ascend-cann-{config.chip}-ops_{tail}"]
        elif config.chip == "A3":
            stems = [f"Atlas-A3-cann-kernels_{tail}"]
        else:
            # Before 8.0.RC3, one file served both CPU architectures.
            tails = [tail, f"{version}_linux"]
            if not within(config.order, ">=8.0rc3"):
                tails.reverse()
            stems = [f"Ascend-cann-kernels-{config.chip}_{ending}" for ending in tails]
        names += [stem + suffix for stem in stems for suffix in (".run", ".zip")]
    return names


class InstallerResolver:
    """Finds and hashes the CANN installers of one stack for one platform."""

    def __init__(
        self,
        workspace: Workspace,
        file: StackFile,
        config: AscendConfig,
        platform: Platform,
        licence: Licence,
    ) -> None:
        self._workspace = workspace
        self._file = file
        self._pins = config.pins
        self._config = config
        self._platform = platform
        self._licence = licence

    def solve(self) -> tuple[LockedFile, ...]:
        """Lock the installers, in the order of installation.

        Raises `Unavailable` with a finding for every file that is missing.
        """
        pins = self._pins
        wanted = {"toolkit": True, "kernels": pins.kernels, "nnal": pins.nnal}
        locked, missing = [], list[Finding]()
        for component in filter(wanted.__getitem__, wanted):
            try:
                locked.append(self._lock(component))
            except Unavailable as failure:
                if failure.findings[0].code != "vendor-file-missing":
                    raise
                missing += failure.findings
        if missing:
            raise Unavailable(*missing)
        return tuple(locked)

    def _lock(self, component: str) -> LockedFile:
        named = self._pins.installers
        names = installer_names(component, self._config, self._platform)
        if isinstance(named, Installers) and (installer := getattr(named, component)):
            return self._from_file(component, installer)
        if isinstance(named, str) and "://" in named:
            return self._from_urls(component, [f"{named.rstrip('/')}/{name}" for name in names])
        if isinstance(named, str):
            return self._from_directory(component, named, names)
        return self._from_vendor(component, names)

    def _from_vendor(self, component: str, names: list[str]) -> LockedFile:
        fact = self._config.fact
        directory = VENDOR_DIRECTORY.format(version=quote(self._config.cann))
        for url in (directory + name for name in names):
            if sha256 := vendor_hashes().get(url):
                return self._entry(component, "url", url, sha256, None)
        is_public = fact is None or fact.public
        vendor_files = self._workspace.sources.vendor_directory
        if path := find_in(vendor_files, names):
            place = directory + path.name if is_public else path.name
            return self._hashed(component, "url" if is_public else "vendor", place, path)
        if is_public:
            return self._from_urls(component, [directory + name for name in names[:2]])
        raise self._missing(names[0], "Huawei offers this release only to signed-in users.")

    def _from_directory(self, component: str, directory: str, names: list[str]) -> LockedFile:
        if not (self._file.directory / directory).is_dir():
            message = f"{self._file.directory / directory} is not a directory"
            fix = "name a directory relative to the stack file, or each file as {toolkit: FILE}"
            raise BadInput(error("missing-file", message, fix, self._where()))
        if path := find_in(self._file.directory / directory, names):
            return self._hashed(component, "local", f"{directory.rstrip('/')}/{path.name}", path)
        fix = "put it there under that name, as .run or .zip"
        message = f"{self._file.directory / directory} has no {names[0]}, for {self._platform}"
        raise Unavailable(error("vendor-file-missing", message, fix, self._where()))

    def _from_file(self, component: str, installer: Installer) -> LockedFile:
        place = installer.source.replace("{machine}", self._platform.machine)
        stated = installer.sha256
        sha256 = stated.get(str(self._platform)) if isinstance(stated, dict) else stated
        is_url, path, where = "://" in place, self._file.directory / place, self._where(component)
        name = place.rpartition("/")[2]
        if self._platform.machine not in name and any(p.machine in name for p in PLATFORMS):
            message = f"{name} is not for {self._platform}"
            fix = "use {machine} for the CPU architecture in its name, or remove that platform"
            raise BadInput(error("invalid-value", message, fix, where))
        if is_url:
            if sha256:
                return self._entry(component, "url", place, sha256, None)
            return self._from_urls(component, [place])
        if not path.is_file():
            if sha256:
                return self._entry(component, "local", place, sha256, None)
            fix = "give a path relative to the stack file"
            raise BadInput(error("missing-file", f"{path} does not exist", fix, where))
        locked = self._hashed(component, "local", place, path)
        if sha256 not in (None, locked.sha256):
            message = f"{path} has the sha256 {locked.sha256}, not the one in the stack file"
            raise Fault(error("hash-mismatch", message, "correct the file, or `sha256`", where))
        return locked.model_copy(update={"size": None}) if sha256 else locked

    def _where(self, *component: str) -> str:
        return self._file.where("ascend", "installers", *component)

    def _from_urls(self, component: str, urls: list[str]) -> LockedFile:
        self._licence.require()
        failures = []
        for url in urls:
            try:
                return self._entry(component, "url", url, *download_and_hash(self._workspace, url))
            except FetchFailed as failure:
                failures.append(str(failure))
        detail = "\n".join(["No hash is known for it, so locking needs the file.", *failures])
        raise self._missing(urls[0].rpartition("/")[2], detail)

    def _missing(self, name: str, detail: str) -> Unavailable:
        directory = self._workspace.sources.vendor_directory
        fix = f"get it from Huawei and put it in {directory}, "
        fix += "or name its directory in ascend.installers"
        where = ""
        if self._pins.installers:
            fix, where = "check the URL, and that the file has that name", self._where()
        return Unavailable(error("vendor-file-missing", f"{name} is needed", fix, where, detail))

    def _hashed(self, component: str, source: Source, place: str, path: Path) -> LockedFile:
        with path.open("rb") as stream:
            if is_web_page(stream.read(1000)):
                message = f"{path} is a web page, perhaps a login form, and not an installer"
                raise BadInput(error("bad-archive", message, "download it again"))
        with self._workspace.task(f"hash {path.name}"):
            return self._entry(component, source, place, sha256_of_file(path), path.stat().st_size)

    def _entry(
        self, component: str, source: Source, place: str, sha256: str, size: int | None
    ) -> LockedFile:
        version = self._config.cann
        try:
            return LockedFile(
                name=component, version=version, source=source, file=place, sha256=sha256, size=size
            )
        except ValueError as cause:
            fix = "rename the file, using letters, digits and . _ + -"
            message = f"{place} has unsupported characters in its name"
            raise BadInput(error("invalid-value", message, fix, self._where())) from cause
