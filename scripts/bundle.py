"""Build gaitd with its own Python, as one archive for a robot that has no compiler and no network.

It runs on Linux with micromamba, which fetches the Python and a compiler for either architecture. See docs/install.md.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = "3.11"
EXTRAS = "[project.optional-dependencies]"  # read without tomllib, which this machine's Python may lack
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
GLIBC = "2.28"  # the oldest that onnxruntime is built for
GLIBC_OF_EXTRAS = {"booster": "2.34", "booster-emulator": "2.34", "hebi": "2.35"}
UNUSED = [".mambarc", "conda-meta", "etc", "man", "share/doc", "share/info", "share/man", "share/terminfo"]
DATE_S = 1  # of every file, since a robot with no network may not know the date, and tar warns of each newer file
UNRUN = r"/tests?/|site-packages/(pip|setuptools)/"  # not worth compiling, and some are broken on purpose
CYCLONE = "0.10.5"  # the Python binding that the extra unitree asks for on Arm, where it has no wheel
CYCLONE_OPTIONS = "ENABLE_SSL ENABLE_SECURITY ENABLE_SHM ENABLE_LTO BUILD_IDLC BUILD_DDSPERF"  # all switched off
# As in its own wheels. A Unitree's login shell often points CYCLONEDDS_HOME and LD_LIBRARY_PATH at another Cyclone.
CYCLONE_LOADER = 'import sys\n\nin_wheel = True\nlibrary_path = f"{sys.prefix}/lib/libddsc.so.0"\n'
LAUNCHER = """\
#!/bin/sh
# A robot's login shell often points these at the libraries of another Python, such as ROS's.
unset PYTHONHOME PYTHONPATH
export PYTHONNOUSERSITE=1
exec "$(dirname "$(readlink -f "$0")")/python" -P -m gaitd.cli "$@"
"""


def run(*words, **environment):
    """Quietly, unless it fails."""
    done = subprocess.run(words, env={**os.environ, **environment}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout.decode()}\n{Path(words[0]).name} failed, for the reason above.")


def create_environment(prefix, *words, **environment):
    channel = ["--no-rc", "--override-channels", "--channel=conda-forge"]
    run("micromamba", "create", "--yes", *channel, "--prefix", prefix, *words, **environment)


def cross_compiling(arch, tools, target, folder):
    """The environment that makes setuptools compile against the target's Python and the oldest glibc."""
    compiler = shlex.quote(f"{tools}/bin/{arch}-conda-linux-gnu-gcc")
    folder.mkdir()
    (settings := folder / "setup.cfg").write_text(
        f"[build]\nbuild_base={folder}/build\n[bdist_wheel]\nplat_name=linux_{arch}\n"
    )
    return {
        "DIST_EXTRA_CONFIG": str(settings),
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{PYTHON.replace('.', '')}-{arch}-linux-gnu.so",
        "CC": f"{shlex.quote(f'{tools}/bin/ccache')} {compiler}",
        "CCACHE_BASEDIR": str(ROOT),
        "CCACHE_COMPILERCHECK": "content",
        "CFLAGS": f"-O2 -DNDEBUG -fwrapv -I{shlex.quote(f'{target}/include/python{PYTHON}')}",
        "LDSHARED": f"{compiler} -shared",
        "LDFLAGS": "",
    }


def build_gaitd(arch, tools, target, folder):
    command = [tools / "bin/uv", "build", "--wheel", "--python", tools / "bin/python", "--out-dir", folder, ROOT]
    run(*command, **cross_compiling(arch, tools, target, folder))
    (wheel,) = folder.glob("*.whl")
    return wheel


def build_cyclone(arch, tools, target, folder, source):
    """Installs Cyclone DDS from `source` in the target, and returns the wheel of its Python binding."""
    environment, cmake = cross_compiling(arch, tools, target, folder), tools / "bin/cmake"
    options = [f"-D{name}=OFF" for name in CYCLONE_OPTIONS.split()]
    options += ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={arch}", "-DCMAKE_INSTALL_LIBDIR=lib"]
    run(cmake, "-S", source, "-B", folder / "c", *options, "-DCMAKE_BUILD_TYPE=None", **environment)
    run(cmake, "--build", folder / "c", **environment)
    run(cmake, "--install", folder / "c", "--prefix", target)
    command = ["-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", folder, f"cyclonedds=={CYCLONE}"]
    run(tools / "bin/python", *command, CYCLONEDDS_HOME=str(target), **environment)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(arch, tools, folder, requirements, glibc=GLIBC):
    """Wheels for the target, none of which is run here."""
    python, platform = tools / "bin/python", f"{arch}-manylinux_{glibc.replace('.', '_')}"
    options = ["--link-mode=copy", "--only-binary=:all:", f"--python-platform={platform}"]
    run(tools / "bin/uv", "pip", "install", *options, "--python", python, "--target", folder, *requirements)
    shutil.rmtree(folder / "bin", ignore_errors=True)  # these scripts name this machine's Python


def tools_for(arch, *more):
    platform, tools = CONDA_PLATFORMS[arch], ROOT / "build/bundle" / arch
    compiler = [f"gcc_impl_{platform}", f"sysroot_{platform}={GLIBC}", "ccache"]
    create_environment(tools, f"python={PYTHON}", "pip", "uv", *compiler, *more)
    return tools


def bundle(arch, extras, archive, cyclone=None):
    """Returns the glibc that it needs. `cyclone` is the source of Cyclone DDS, if that has to be compiled."""
    os.umask(0o022)  # the service's user must be able to read it all
    glibc = max([GLIBC, *(GLIBC_OF_EXTRAS.get(extra, GLIBC) for extra in extras)])
    tools = tools_for(arch, *["cmake"] * bool(cyclone))
    shutil.rmtree(folder := tools.with_name(f"{arch}-staging"), ignore_errors=True)  # a fixed path, for ccache
    target = folder / "gaitd"
    options = [f"--platform={CONDA_PLATFORMS[arch]}", "--relocate-prefix=/opt/gaitd", "--always-copy", "--no-pyc"]
    create_environment(target, *options, f"python={PYTHON}", "pip", "libstdcxx", CONDA_OVERRIDE_GLIBC=GLIBC)
    wheels = [build_cyclone(arch, tools, target, folder / "cyclone", cyclone)] if cyclone else []
    wheels.append(f"{build_gaitd(arch, tools, target, folder / 'wheel')}[{','.join(extras)}]")
    library = target / f"lib/python{PYTHON}"
    install(arch, tools, library / "site-packages", wheels, glibc)
    if cyclone:
        (library / "site-packages/cyclonedds/__library__.py").write_text(CYCLONE_LOADER)
    (target / "bin/gaitd").write_text(LAUNCHER)
    (target / "bin/gaitd").chmod(0o755)
    for name in UNUSED:
        shutil.rmtree(target / name, ignore_errors=True)
    # The service cannot write its bytecode, and the stop hook has to start quickly.
    for path in library.rglob("*.py"):
        os.utime(path, (DATE_S, DATE_S))
    run(tools / "bin/python", "-m", "compileall", "-qf", "-d", f"/opt/gaitd/lib/python{PYTHON}", "-x", UNRUN, library)
    run("tar", "--owner=0", "--group=0", f"--mtime=@{DATE_S}", "-czf", folder / archive.name, "-C", folder, "gaitd")
    archive.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(folder / archive.name, archive)
    return glibc


def is_cyclone_0_10(source):
    return (path := source / "CMakeLists.txt").is_file() and b"project(CycloneDDS VERSION 0.10." in path.read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch", choices=CONDA_PLATFORMS, help="what `uname -m` prints on the robot")
    parser.add_argument("extras", nargs="*", metavar="EXTRA", help="such as booster or hebi")
    parser.add_argument("--cyclonedds", metavar="DIR", type=Path, help="its 0.10 source, for unitree on aarch64")
    args = parser.parse_args()
    known = re.findall(r"(?m)^([\w-]+) = \[", (ROOT / "pyproject.toml").read_text().split(EXTRAS)[1].split("\n[")[0])
    if unknown := sorted(set(args.extras) - set(known)):  # an installer would only warn
        parser.error(f"no extra is called {unknown[0]}. Choose from: {', '.join(known)}.")
    if not shutil.which("micromamba"):
        parser.error("micromamba is not on PATH. It is a single program, from the mamba project: install it first.")
    if bool(args.cyclonedds) != (args.arch == "aarch64" and "unitree" in args.extras):
        parser.error("give CYCLONEDDS for the extra unitree on aarch64, and only then. See docs/install.md.")
    if args.cyclonedds and not is_cyclone_0_10(args.cyclonedds):
        parser.error(f"{args.cyclonedds} does not hold the source of Cyclone DDS 0.10. See docs/install.md.")
    archive = ROOT / "dist" / f"{'-'.join(['gaitd', *args.extras, args.arch])}.tar.gz"
    print(f"Building {archive.name}, which takes a few minutes", flush=True)
    glibc = bundle(args.arch, args.extras, archive, args.cyclonedds)
    print(f"Wrote {archive}, {archive.stat().st_size / 1e6:.0f} MB. The robot needs glibc {glibc} or later. On it:")
    print(f"  sudo tar -xf {archive.name} -C /opt")


if __name__ == "__main__":
    main()
