"""Makes wheels, conda packages and .deb files on the fly."""

import base64
import bz2
import gzip
import hashlib
import io
import json
import lzma
import tarfile
import zipfile

import zstandard


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def record_hash(content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return "sha256=" + digest.decode().rstrip("=")


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def make_zip(files, compression=zipfile.ZIP_DEFLATED, executable=()):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100500 if name in executable else 0o100400) << 16
            archive.writestr(member, content, compression)
    return buffer.getvalue()


def make_wheel(name, version, files=None, requires=(), tag="py3-none-any", scripts="", **options):
    """Return a wheel's file name and content."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    files = {
        **({f"{name.replace('-', '_')}/__init__.py": ""} if files is None else files),
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    if scripts:
        files[f"{stem}.dist-info/entry_points.txt"] = f"[console_scripts]\n{scripts}\n"
    files = {path: as_bytes(content) for path, content in files.items()}
    rows = [f"{path},{record_hash(content)},{len(content)}\n" for path, content in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "".join(rows) + f"{stem}.dist-info/RECORD,,\n"
    return f"{stem}-{tag}.whl", make_zip(files, **options)


def make_tar(members):
    """Return a tar of `members`, by path.

    A value is a file's content, None for a directory, or ("symlink" or "hardlink", target).
    """
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, value in members.items():
            info, content = tarfile.TarInfo(name), b""
            if value is None:
                info.type, info.mode = tarfile.DIRTYPE, 0o755
            elif isinstance(value, tuple):
                info.type = tarfile.SYMTYPE if value[0] == "symlink" else tarfile.LNKTYPE
                info.linkname = value[1]
            else:
                content = as_bytes(value)
                info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def make_sdist(name, version, files=None, requires=()):
    """Return an sdist's file name and content."""
    stem = f"{name.replace('-', '_')}-{version}"
    info = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    info += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    # Locking must never run it.
    files = {"PKG-INFO": info, "setup.py": "raise SystemExit('it was run')", **(files or {})}
    members = {f"{stem}/{path}": content for path, content in files.items()}
    return f"{stem}.tar.gz", gzip.compress(make_tar(members), mtime=0)


def make_conda(files, index=None, paths=(), link=None, old_format=False):
    info = {
        "info/index.json": json.dumps({"name": "a", "version": "1", "build": "0", **(index or {})}),
        "info/paths.json": json.dumps({"paths": [*paths, *({"_path": path} for path in files)]}),
        "info/link.json": json.dumps(link or {}),
    }
    if old_format:
        return bz2.compress(make_tar({**files, **info}))
    parts = {"info-a.tar.zst": info, "pkg-a.tar.zst": files}
    compressed = {name: zstandard.compress(make_tar(part)) for name, part in parts.items()}
    return make_zip(compressed, zipfile.ZIP_STORED)


def make_deb(control, files=None):
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.xz": lzma.compress(make_tar({"./control": control}), preset=0),
        "data.tar.xz": lzma.compress(make_tar(files or {}), preset=0),
    }
    return make_ar(members)


def make_ar(members):
    content = b"!<arch>\n"
    for name, member in members.items():
        header = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(member):<10}`\n"
        content += header.encode() + member + b"\n" * (len(member) % 2)
    return content
