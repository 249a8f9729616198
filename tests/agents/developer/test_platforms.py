import subprocess

import pytest
import uv


@pytest.mark.wide
def test_the_apps_password_hashing_has_a_wheel_for_intel_macs(installed_crm, app_python, tmp_path):
    """Only this package is checked: the app is locked anew each time, so the others change with the index."""
    export = [uv.find_uv_bin(), "export", "--frozen", "--no-hashes"]
    pins = subprocess.check_output(export, cwd=installed_crm[0], text=True).splitlines()
    (tmp_path / "pins.txt").write_text("\n".join(x for x in pins if x.startswith("argon2")))
    install = [
        uv.find_uv_bin(),
        "pip",
        "install",
        "--dry-run",
        "--no-deps",
        "--only-binary=:all:",
        "-r",
        "pins.txt",
    ]
    install += ["--target=none", f"--python={app_python}", "--python-platform=x86_64-apple-darwin"]
    done = subprocess.run(install, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and " + argon2-cffi-bindings==" in done.stderr, done.stderr
