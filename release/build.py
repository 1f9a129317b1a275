"""Build a release in `dist/`: the wheel, all wheels for an offline install, and their licences.

Run it with the Python version of the plant's computer. The processor may differ: name it, as
`x86_64` or `aarch64`, in the one argument.
"""

import json
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
MACHINES = ("x86_64", "aarch64")
OLDEST_GLIBC = 28
"""The wheels run on glibc 2.28 and later: RHEL 8, Debian 10, Ubuntu 20.04."""


def main(machine: str) -> None:
    if machine not in MACHINES:
        sys.exit(f"cannot build for {machine}: choose {' or '.join(MACHINES)}")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    release = f"meltgate-{project['version']}"
    wheel = DIST / f"{release}-py3-none-any.whl"
    folder = DIST / f"{release}-{machine}-python{sysconfig.get_python_version()}"
    shutil.rmtree(folder, ignore_errors=True)
    run("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", DIST, ROOT)
    # pip judges a requirement's marker by this computer, whatever platform it is given.
    needed = [Requirement(each) for each in project["dependencies"]]
    needed = [r for r in needed if not r.marker or r.marker.evaluate({"platform_machine": machine})]
    names = [f"{each.name}[{','.join(each.extras)}]{each.specifier}" for each in needed]
    pins = ("--constraint", ROOT / "constraints.txt")
    run("pip", "download", "--quiet", *wheels_for(machine), *pins, "--dest", folder, *names)
    list_dependencies(folder, machine, folder.with_name(f"{folder.name}.cdx.json"))
    shutil.copy(wheel, folder)
    print(f"Built {wheel.name}, {folder.name}/ and {folder.name}.cdx.json in {DIST}")


def wheels_for(machine: str) -> list[str]:
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, OLDEST_GLIBC + 1))]
    return ["--only-binary=:all:", *(f"--platform={tag}_{machine}" for tag in tags)]


def list_dependencies(wheels: Path, machine: str, out: Path) -> None:
    """As CycloneDX. Its tool reads an environment, so the wheels are unpacked into an empty one."""
    with tempfile.TemporaryDirectory() as empty:
        venv.create(empty)
        packages = sysconfig.get_path("purelib", "venv", {"base": empty})
        # By name, since pip would record a file's path and the list would show it.
        names = [each.name.split("-")[0] for each in wheels.glob("*.whl")]
        source = ("--no-deps", "--no-compile", "--no-index", "--find-links", wheels)
        run(
            "pip", "install", "--quiet", *wheels_for(machine), *source, "--target", packages, *names
        )
        about = ("--pyproject", ROOT / "pyproject.toml", "--gather-license-texts")
        run("cyclonedx_py", "environment", *about, "--output-reproducible", "-o", out, empty)
    listed = json.loads(out.read_text())["components"]
    if unknown := [each["name"] for each in listed if not each.get("licenses")]:
        sys.exit(f"no licence was found for {', '.join(unknown)}")


def run(module: str, *arguments: object) -> None:
    if subprocess.call([sys.executable, "-m", module, *map(str, arguments)]):
        sys.exit(f"{module} {arguments[0]} failed, so the release is incomplete")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else platform.machine())
