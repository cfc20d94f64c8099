"""Mocks a wheel index, a conda channel and a signed Debian archive."""

import functools
import itertools
import json
import lzma
from collections import defaultdict
from urllib.parse import quote

import pysequoia

from tests.support.archives import make_deb, make_sdist, make_wheel, sha256

ARCHES = {"amd64": "linux-64", "arm64": "linux-aarch64"}
SUITES = {"bookworm": "debian", "bookworm-security": "debian-security", "bullseye": "debian"}
SUITES |= {"trixie": "debian", "trixie-security": "debian-security"}
UBUNTU_SUITES = ("jammy", "jammy-updates", "jammy-security")
BASE_PACKAGES = (
    "apt ca-certificates mawk netbase usr-is-merged libgomp1 fakeroot libfakeroot passwd"
)


@functools.cache
def signing_key(name):
    return pysequoia.Tsk.generate(f"Test archive <{name}@example.invalid>")


def fallback_settings(server):
    """Return the settings that point each of Debian's fallback servers at `server`."""
    return {
        "debian_official": f"{server.url}/official/debian",
        "debian_official_security": f"{server.url}/official/debian-security",
        "debian_archive": f"{server.url}/archive",
        "debian_snapshot": f"{server.url}/snapshot",
    }


def fallback_variables(server):
    return {f"STACKBUILD_{key.upper()}": url for key, url in fallback_settings(server).items()}


class Mirror:
    def __init__(self, server):
        self.server = server
        self.wheels = defaultdict(list)
        self.conda = {subdir: {} for subdir in (*ARCHES.values(), "noarch")}
        self.debs = {suite: {} for suite in (*SUITES, *UBUNTU_SUITES)}
        server.put("keyring", bytes(signing_key("mirror").extract_certificate()))
        self.variables = {
            "STACKBUILD_PIP_INDEX": f"{server.url}/simple",
            "STACKBUILD_PYTORCH_INDEX": f"{server.url}/pytorch",
            "STACKBUILD_PADDLE_INDEX": f"{server.url}/paddle",
            "STACKBUILD_CONDA_CHANNEL": f"{server.url}/conda-forge",
            "STACKBUILD_DEBIAN_MIRROR": f"{server.url}/debian",
            **fallback_variables(server),
            "STACKBUILD_UBUNTU_MIRROR": f"{server.url}/ubuntu",
            "STACKBUILD_UBUNTU_SNAPSHOT": f"{server.url}/snapshot",
            "STACKBUILD_DEBIAN_KEYRING": server.root / "keyring",
        }
        self.add_wheel("pip", "23.0")
        self.add_wheel("pillow", "9.5.0")
        self.add_wheel("pillow", "10.0.0")
        for tag in ("cp39-cp39-manylinux1_x86_64", "cp39-none-any"):
            self.add_wheel("mindspore", "2.0.0", requires=["pillow"], tag=tag)
        self.add_conda("python", "3.9.1")
        self.add_release("bookworm")
        self.add_release("bullseye")

    def add_release(self, codename):
        self.add_deb("libc6", "1", suite=codename, publish=False, Essential="yes")
        for name in BASE_PACKAGES.split():
            self.add_deb(name, "1", suite=codename, publish=False, Depends="libc6")
        for suite in SUITES:
            if suite.startswith(codename):
                self.publish_suite(suite)

    def add_ubuntu(self):
        (self.server.root / "ubuntu-ports").symlink_to("ubuntu")
        for suite in UBUNTU_SUITES:
            self.publish_suite(suite)

    def add_wheel(self, name, version, uploaded="2023-01-01", **options):
        self.add_file(name, *make_wheel(name, version, **options), uploaded)

    def add_file(self, project, filename, content, uploaded="2023-01-01"):
        self.server.put(f"files/{filename}", content)
        self.wheels[project].append(
            {
                "filename": filename,
                "url": f"../../files/{filename}",
                "hashes": {"sha256": sha256(content)},
                "size": len(content),
                "upload-time": f"{uploaded}T12:00:00Z",
            }
        )
        page = {"meta": {"api-version": "1.1"}, "name": project, "files": self.wheels[project]}
        self.server.put(f"simple/{project}/index.json", json.dumps(page).encode())

    def publish_bare_index(self):
        """Serve the same wheels on pages without hashes, sizes or dates, and return the URL."""
        for project, files in self.wheels.items():
            links = "".join(f'<a href="{file["url"]}">{file["filename"]}</a>' for file in files)
            self.server.put(f"bare/{project}/index.html", links.encode())
        return f"{self.server.url}/bare"

    def add_sdist(self, name, version, uploaded="2023-01-01", **options):
        self.add_file(name, *make_sdist(name, version, **options), uploaded)

    def add_vendor_wheels(self, page, *wheels):
        """Serve wheels as vendors' indexes often do, without hashes, sizes or dates."""
        for filename, content in wheels:
            self.server.put(f"vendor-files/{filename}", content)
        links = (f'<a href="/vendor-files/{quote(name)}">{name}</a>' for name, _ in wheels)
        self.server.put(
            page if page.endswith(".html") else f"{page}/index.html", "".join(links).encode()
        )

    def add_conda(self, name, version, depends=()):
        for subdir in ARCHES.values():
            filename = f"{name}-{version}-0.conda"
            record = {"name": name, "version": version, "build": "0", "build_number": 0}
            record |= {"depends": list(depends), "subdir": subdir, "size": 1}
            self.conda[subdir][filename] = {**record, "sha256": sha256(filename.encode())}
        for subdir, records in self.conda.items():
            index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": records}
            self.server.put(f"conda-forge/{subdir}/repodata.json", json.dumps(index).encode())

    def add_deb(self, name, version, suite="bookworm", publish=True, **fields):
        """Add a package, replacing its other version in the suite as Debian's archive does."""
        fields = {"Package": name, "Version": version, **fields}
        control = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items())
        path, content = f"pool/{name}_{version}_all.deb", make_deb(control)
        self.server.put(f"{SUITES.get(suite, 'ubuntu')}/{path}", content)
        location = f"Filename: {path}\nSize: {len(content)}\nSHA256: {sha256(content)}\n"
        self.debs[suite][name] = control + location
        if publish:
            self.publish_suite(suite)

    def publish_suite(self, suite, key=None, extra=""):
        key = key or ("mirror" if suite in SUITES else "ubuntu")
        directory = f"{SUITES.get(suite, 'ubuntu')}/dists/{suite}"
        packages = lzma.compress("\n".join(self.debs[suite].values()).encode(), preset=0)
        names = f"Codename: {suite}" if suite in SUITES else f"Suite: {suite}\nCodename: jammy"
        release = f"{names}\nDate: Sat, 11 Jul 2026 10:16:37 UTC\n{extra}SHA256:\n"
        components = {"main": packages}
        if suite in UBUNTU_SUITES:
            components = {"main": lzma.compress(b"", preset=0), "universe": packages}
        for arch, (component, index) in itertools.product(ARCHES, components.items()):
            name = f"{component}/binary-{arch}/Packages.xz"
            self.server.put(f"{directory}/{name}", index)
            release += f" {sha256(index)} {len(index)} {name}\n"
        mode = pysequoia.SignatureMode.CLEAR
        signed = pysequoia.sign(signing_key(key).signer(), release.encode(), mode=mode)
        self.server.put(f"{directory}/InRelease", signed)
