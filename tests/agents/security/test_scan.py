import random
import string

import pytest

from crewline.agents.security import agent
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import write_files


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


KEY = made_up(32)
GITHUB = "ghp_" + made_up(36)
AWS = "AKIA" + made_up(16, string.ascii_uppercase)
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{made_up(64)}\n"
PASSWORD = "Tr0ub4dor&3"

SECRETS = [
    ("settings.py", f'SECRET_KEY = "django-insecure-$k{KEY}(%"', "key", "high"),
    ("typed.py", f"db_password: str = '{PASSWORD}'", "password", "high"),
    ("call.py", f"connect(user='app', password='{PASSWORD}')", "password", "high"),
    ("default.py", f"key = os.getenv('API_KEY', '{KEY}')", "key", "high"),
    ("weak.py", "PASSWORD = 'postgres'", "password", "medium"),
    ("url.py", f"URL = 'postgresql://app:{PASSWORD}@db.shop.io/shop'", "url-password", "high"),
    (".env", f"export STRIPE_SECRET={KEY}", "key", "high"),
    ("deploy/values.yaml", f"  password: {PASSWORD}  # prod", "password", "high"),
    ("config.json", f'{{"apiKey": "{KEY}"}}', "key", "high"),
    (".github/workflows/ci.yml", f"token: {GITHUB}", "token", "critical"),
    ("tests/test_cloud.py", f"login('{AWS}')", "token", "critical"),
    ("id_rsa", PEM, "private-key", "critical"),
    ("tests/server.key", PEM, "private-key", "info"),
]
NO_SECRETS = {
    "names.py": """
        \"\"\"Connect to postgresql://ada:s3cr3t99@db.shop.io/shop.\"\"\"
        PASSWORD = os.environ["PASSWORD"]
        TOKEN = "access_token"
        RESET_PASSWORD = "auth.reset-password"
        password = "<your password>"
        url = f"postgresql://{user}:{password}@{host}/db"
        local = "amqp://guest:guest@localhost"
        header = "-----BEGIN RSA PRIVATE KEY-----"
        limits = {"change_password": "5/m/user"}
        fields = ("password", "address2")
        known = {"password": "Tr0ub4dor&3"}  # pragma: allowlist secret
        """,
    "compose.yaml": "a:\n  PASSWORD: ${DB_PASSWORD}\n  token: ${{ secrets.TOKEN }}\n  password: changeme\n",
    "README.md": "AKIA" + "IOSFODNN7EXAMPLE",
    "tests/test_login.py": f"login(password='{PASSWORD}')",
}


async def scan(folder, files):
    outcome = await run_skill(agent, "scan", workspace=write_files(folder, files))
    return outcome, {(x["file"], x["line"], x["rule"], x["severity"]) for x in outcome.result["issues"]}


async def test_secrets_are_found_and_never_shown(tmp_path, caplog):
    files = {name: f"#\n{line}\n" for name, line, _, _ in SECRETS}
    outcome, found = await scan(tmp_path, files | NO_SECRETS)
    assert found == {(name, 2, f"secrets/{rule}", severity) for name, _, rule, severity in SECRETS}
    for secret in (KEY, GITHUB, AWS, PASSWORD, made_up(64)):
        assert secret[4:10] not in f"{outcome}{caplog.text}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
async def test_a_secret_is_found_in_a_file_saved_on_windows(tmp_path, encoding):
    (tmp_path / ".env").write_bytes(f"# é\r\nDB_PASSWORD={PASSWORD}\r\n".encode(encoding))
    assert (await scan(tmp_path, {}))[1] == {(".env", 2, "secrets/password", "high")}


async def test_bandit_reports_unsafe_code_and_neither_asserts_in_tests_nor_success_for_a_skipped_file(
    tmp_path,
):
    shell = "import subprocess\nsubprocess.run(input(), shell=True)"
    (tmp_path / "latin.py").write_bytes(f"# coding: latin-1\n{shell}  # é\n".encode("latin-1"))
    outcome, found = await scan(
        tmp_path,
        {
            "app.py": f"{shell}\nassert 1\nassert 2\n",
            "marked.py": f"{shell}  # nosec\n{shell}  # noqa: S602\n",
            "setup.py": shell,
            ".github/release.py": shell,
            "bandit.py": "raise SystemExit(0)",
            ".bandit": "[bandit]\nskips = B602",
            "broken.py": "def f(:",
            "tests/helpers.py": "assert 1\n" * 50,
            "test_app.py": "assert 1\n" * 50,
        },
    )
    assert found == {
        ("app.py", 2, "bandit/B602", "high"),
        ("app.py", 3, "bandit/B101", "info"),
        ("latin.py", 3, "bandit/B602", "high"),
        ("setup.py", 2, "bandit/B602", "medium"),
        (".github/release.py", 2, "bandit/B602", "medium"),
    }
    assert len(outcome.gaps) == 1 and "unsafe code: broken.py" in outcome.gaps[0]


async def test_bandits_harmless_matches_are_left_out(tmp_path):
    code = """\
import hashlib, os, random
from django.utils.safestring import mark_safe
ALLOWED_HOSTS = ["0.0.0.0"]
os.system("make translations")
colour = random.choice(colours)
line = mark_safe("<hr>")
page = mark_safe(text)
token = random.getrandbits(64)
stored = hashlib.md5(password)
avatar = hashlib.md5(email)
"""
    assert {x[1:] for x in (await scan(tmp_path, {"a.py": code}))[1]} == {
        (7, "bandit/B703", "medium"),
        (8, "bandit/B311", "medium"),
        (9, "bandit/B324", "medium"),
        (10, "bandit/B324", "low"),
    }
