"""Mocks Huawei's installers, with their documented flags and directory layout.

Like the real ones, a mock unpacks itself, runs pip, and writes a log with timestamps.
"""

import gzip

from tests.support.archives import make_tar, make_wheel, make_zip

TBE = "opp/built-in/op_impl/ai_core/tbe"

_SCRIPT = """#!/bin/bash
set -eu
mkdir -p /var/log/ascend_seclog
log() { echo "[$(date +%T.%N)] $*" >> /var/log/ascend_seclog/ascend_toolkit_install.log; }
die() { log "ERROR: $*"; echo "installation failed, see the log"; exit 5; }
root=/usr/local/Ascend quiet= install= mode=750
for flag; do
    case $flag in
        --quiet) quiet=1 ;;
        --install) install=1 ;;
        --install-for-all) mode=755 ;;
        --install-path=*) root=${flag#*=} ;;
        *) die "unknown flag $flag" ;;
    esac
done
[ "$quiet" ] || die "the EULA was not accepted"
[ "$install" ] && [ "$(id -u)" = 0 ] || die "needs --install, as root"
work=$(mktemp -d)
tail -n +@LINES@ "$0" | tar -xz -C "$work"
toolkit=$root/ascend-toolkit
@BODY@
log "installed"
exit 0
"""

_COPY_BEFORE_8_5 = """
mkdir -p "$toolkit/@VERSION@" "$toolkit/latest"
cp -r "$work/." "$toolkit/@VERSION@"
for name in $(ls "$work"); do ln -sfn "../@VERSION@/$name" "$toolkit/latest/$name"; done
find "$toolkit" -type d -exec chmod $mode {} +
"""

# The old paths remain as links.
_COPY_SINCE_8_5 = """
mkdir -p "$root/cann-@VERSION@"
cp -r "$work/." "$root/cann-@VERSION@"
ln -sfn cann-@VERSION@ "$root/cann"
ln -sfn "$root/cann" "$toolkit/latest"
find "$root/cann-@VERSION@" -type d -exec chmod $mode {} +
"""

_NNAL = """
[ -d "${ASCEND_TOOLKIT_HOME:-}" ] || die "source the toolkit's set_env.sh first"
mkdir -p "$root/nnal/atb/@VERSION@" /var/log/cann_atb_log
cp -r "$work/." "$root/nnal/atb/@VERSION@"
ln -s @VERSION@ "$root/nnal/atb/latest"
date > /var/log/cann_atb_log/install.log
"""

_TOOLKIT = """
[ "$(uname -m)" = @MACHINE@ ] || die "this package is for @MACHINE@"
python3 -c 'import decorator, sympy' || die "Python packages are missing"
pip3 install -q --no-deps --no-index -t "$work/python/site-packages" "$work"/lib64/tbe-*.whl
mkdir -p "$toolkit" /etc/Ascend
echo "Toolkit_InstallPath=$root" > /etc/Ascend/ascend_cann_install.info
echo "export ASCEND_TOOLKIT_HOME=$toolkit/latest" > "$toolkit/set_env.sh"
"""


def _installer(body, files, version, machine=""):
    script = _SCRIPT.replace("@BODY@", body).replace("@VERSION@", version)
    script = script.replace("@MACHINE@", machine)
    script = script.replace("@LINES@", str(script.count("\n") + 1))
    return script.encode() + gzip.compress(make_tar(files), mtime=0)


def _copy(version):
    return _COPY_SINCE_8_5 if version >= "8.5" else _COPY_BEFORE_8_5


def toolkit(machine, version="6.3.RC1", internal="6.3.0.1.241"):
    te = {"te/__init__.py": "", "te/version.py": f"version = {internal!r}"}
    needed = ["cloudpickle", "ml-dtypes", "tornado"] if version >= "8.1" else []
    wheels = (
        make_wheel("te", "0.4.0", te, requires=needed),
        make_wheel(
            "hccl",
            "0.1.0",
            {"hccl/__init__.py": "", "hccl/sys_version.py": f"__sys_version__ = {internal!r}"},
        ),
        make_wheel("tbe", "0.1.0"),
    )
    files = {
        "version.cfg": f"# version: 1.0\ntoolkit_running_version=[{internal}:{version}]\n",
        "compiler/version.info": f"Version={internal}\n",
        f"{machine}-linux/ascend_toolkit_install.info": f"version={version}\narch={machine}\n",
        f"{TBE}/impl/add.py": "KINDS = 1 in {None, 1, 2}",
        **dict.fromkeys(("bin", "compiler/ccec_compiler/bin", "lib64/plugin/opskernel", "toolkit")),
        **{f"lib64/{name}": content for name, content in wheels},
    }
    return _installer(_TOOLKIT + _copy(version), files, version, machine)


def kernels(version="6.3.RC1"):
    body = '[ -d "$toolkit/latest/opp" ] || die "install the toolkit first"'
    return _installer(body + _copy(version), {f"{TBE}/kernel/ascend910/add.o": "kernel"}, version)


def nnal(version):
    files = {f"atb/cxx_abi_{abi}/{name}": None for abi in (0, 1) for name in ("bin", "lib")}
    return _installer(_NNAL, files, version)


def zipped(name, installer):
    """Zip an installer as Huawei does: an inner zip, with signatures next to it."""
    payload = make_zip({name: installer, f"{name}.asc": "signature"})
    return make_zip({"payload.zip": payload, "payload.zip.cms": "", "payload.zip.crl": ""})


def publish(server, directory="cann", **toolkit_options):
    """Serve a mock CANN 6.3.RC1 under Huawei's file names, and return the directory's URL."""
    for machine in ("x86_64", "aarch64"):
        stem = f"Ascend-cann-toolkit_6.3.RC1_linux-{machine}"
        server.put(
            f"{directory}/{stem}.zip", zipped(f"{stem}.run", toolkit(machine, **toolkit_options))
        )
    server.put(f"{directory}/Ascend-cann-kernels-910_6.3.RC1_linux.run", kernels())
    return f"{server.url}/{directory}"
