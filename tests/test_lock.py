"""What `uv.lock` can install on platforms that the tests do not run on."""

import tomllib
from pathlib import Path

import pytest
from packaging.markers import Marker
from packaging.tags import compatible_tags, cpython_tags, mac_platforms
from packaging.utils import parse_wheel_filename

LOCK = Path(__file__).parent.parent / "uv.lock"


def needed(packages, environment):
    """The locked packages that a plain install takes."""
    waiting, seen = [{"name": "membench"}], {}
    while waiting:
        wanted = waiting.pop()
        [package] = [
            each
            for each in packages
            if each["name"] == wanted["name"] and wanted.get("version") in (None, each["version"])
        ]
        key = (package["name"], *wanted.get("extra", ()))
        if key not in seen:
            seen[key] = package
            extras = [each for name in key[1:] for each in package["optional-dependencies"][name]]
            waiting += [
                each
                for each in (*package.get("dependencies", ()), *extras)
                if "marker" not in each or Marker(each["marker"]).evaluate(environment)
            ]
    return [package for package in seen.values() if package["name"] != "membench"]


@pytest.mark.parametrize("machine", ["x86_64", "arm64"])
@pytest.mark.parametrize("minor", [11, 12, 13])
def test_macos_13_has_a_wheel_for_every_dependency(machine, minor):
    environment = {
        "sys_platform": "darwin",
        "platform_machine": machine,
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.5",
    }
    platforms = list(mac_platforms((13, 0), machine))
    usable = {
        *cpython_tags((3, minor), [f"cp3{minor}"], platforms),
        *compatible_tags((3, minor), platforms=platforms),
    }
    packages = needed(tomllib.loads(LOCK.read_text(encoding="utf-8"))["package"], environment)
    lacking = [
        package["name"]
        for package in packages
        if not any(
            usable & parse_wheel_filename(wheel["url"].rpartition("/")[2])[3]
            for wheel in package.get("wheels", ())
        )
    ]
    assert "onnxruntime" in {package["name"] for package in packages}
    assert lacking == []
