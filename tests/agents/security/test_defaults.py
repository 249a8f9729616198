"""Secrets and debug mode as the defaults of settings. These need no tool, so each case is quick."""

import pytest

from crewline.agents.security._debug_mode import find_debug_mode
from crewline.findings import Scope
from crewline.findings.secrets import find_secrets, secrets_in
from pyenv.wheelhouse import write_files

KEY = "q7Lw2" + "Zk9Xv4Tb8Nc1Rj6Hd3Mf5"


def check(folder, files):
    scope = Scope.of(write_files(folder, files), ".")
    found = [*find_secrets(scope)[0], *find_debug_mode(scope)]
    assert KEY[3:9] not in str(found)
    return [(x.line, x.rule.partition("/")[2], x.severity) for x in found]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "API_KEY = os.environ.get(\n    'SHOP_API_KEY', 'KEY')"),
        ("a.py", "shop = os.environ.get('API_KEY',  # ours\n    default='KEY')"),
        ("a.py", "API_KEY = (os.getenv('SHOP') or\n    'KEY')"),
        ("a.py", "\nconnect(os.getenv('API_TOKEN') or b'KEY'.decode())"),
        ("a.py", "\ntoken = os.environ['T'] if 'T' in os.environ else 'KEY'"),
        ("a.py", "\nAPI_KEY = env.str('SHOP', 'KEY').strip()"),
        ("a.py", "\nkey = getattr(settings, 'API_KEY', 'KEY')"),
        ("a.py", "class Settings:\n    api_key: SecretStr | None = Field(SecretStr('KEY'), alias='k')"),
        ("a.py", "def call(url,\n    token: Optional[str] = 'KEY'): ..."),
        ("a.py", "\nparser.add_argument('-t', '--api-token', default='KEY')"),
        ("a.py", "\nFALLBACK = 'KEY'\nAPI_KEY = os.getenv('API_KEY', FALLBACK)"),
        ("new.py", "API_KEY = os.getenv(\n    'API_KEY', 'KEY')\nsyntax of a later Python"),
        ("compose.yaml", "app:\n  API_KEY: ${SHOP:-KEY}"),
        ("run.sh", '\nserve "${API_TOKEN:=KEY}"'),
        ("Dockerfile", "FROM x\nENV API_KEY KEY"),
        ("Makefile", "\nAPI_KEY ?= KEY"),
        ("a.js", "\nconst key = process.env.API_KEY || 'KEY';"),
        ("settings/dev.py", "\nSTRIPE_SECRET_KEY = 'KEY'"),
    ],
)
def test_a_key_is_found_as_a_default_in_any_form(tmp_path, name, text):
    text = text.replace("'KEY'", f"'{KEY}'").replace("KEY}", f"{KEY}}}")
    text = text.removesuffix(" KEY") + f" {KEY}" if text.endswith(" KEY") else text
    assert check(tmp_path, {name: text}) == [(2, "key", "high")]


@pytest.mark.parametrize(
    ("text", "rule", "severity"),
    [
        ("SECRET_KEY = os.environ.get('SECRET_KEY') or 'hard to guess string'", "key", "high"),
        ("app.config['JWT_SECRET_KEY'] = 'you-will-never-guess'", "key", "high"),
        ("app.secret_key = 'dev'", "guessable", "high"),
        ("ADMIN_PASSWORD = os.getenv('ADMIN_PASSWORD', 'changeme')", "guessable", "medium"),
        ("hook = os.getenv('WEBHOOK_SECRET', 'open-sesame')", "key", "medium"),
        ("class DevConfig: SECRET_KEY = 'dev'", "guessable", "low"),
        ("if DEBUG: SECRET_KEY = 'dev'", "guessable", "low"),
        ("if not DEBUG: SECRET_KEY = 'dev'", "guessable", "high"),
        ("user = {'password': 'pbkdf2_sha256$600000$yzcR$4bZz0FcUIq'}", "password-hash", "low"),
        ("DEBUG = True\nALLOWED_HOSTS = []", "debug", "high"),
        ("app = FastAPI(debug=True)", "debug", "high"),
        ("app = Flask(__name__); app.debug = True", "debug", "high"),
        ("DEBUG = env.bool('DEBUG', default=True)", "debug", "medium"),
        ("DEBUG = os.environ.get('DJANGO_DEBUG', '') != 'False'", "debug", "medium"),
        ("DEBUG = os.getenv('DEBUG', 'True').lower() in ('true', '1')", "debug", "medium"),
        ("DEBUG = 'RENDER' not in os.environ", "debug", "medium"),
    ],
)
def test_a_weak_default_counts_by_what_it_opens(tmp_path, text, rule, severity):
    assert check(tmp_path, {"settings.py": text}) == [(1, rule, severity)]


@pytest.mark.parametrize(
    "text",
    [
        "SECRET_KEY = os.environ.get('SECRET_KEY', '') or secrets.token_hex(32)",
        "SECRET_KEY = env('DJANGO_KEY')",
        "SECRET_KEY = parser.get('FLASK', 'key')",
        "SECRET_KEY = read(os.getenv('SECRET_KEY_FILE', 'key.txt'))",
        "STRIPE_SECRET_KEY = os.getenv('STRIPE_SECRET_KEY', 'your-key-here')",
        "labels = {'secret_key': 'The secret key', 'password': _('Password')}",
        "password = PasswordField('Your password', validators=[])",
        "DEBUG = os.environ.get('ENVIRONMENT') == 'development'",
        "DEBUG = bool(strtobool(os.environ.get('DEBUG') or 'False'))",
        "DEBUG = True\nDEBUG = False",
        "DEBUG = True  # nosec",
        "class DevelopmentConfig:\n    DEBUG = True",
        "class Config:\n    DEBUG = True\nclass Production(Config):\n    DEBUG = False",
        "if os.getenv('LOCAL'):\n    DEBUG = True",
    ],
)
def test_sound_settings_have_no_finding(tmp_path, text):
    assert check(tmp_path, {"settings.py": text}) == []


def test_what_production_replaces_is_no_fault(tmp_path):
    base = {"settings/base.py": f"SECRET_KEY = '{KEY}'\nDEBUG = True", "settings/dev.py": "DEBUG = True"}
    assert check(tmp_path, base) == [(1, "key", "high"), (2, "debug", "high")]
    production = "from .base import *\nDEBUG = False\nSECRET_KEY = os.environ['KEY']"
    assert check(tmp_path, {"settings/production.py": production}) == [(1, "key", "low")]


def test_a_placeholder_does_not_keep_its_file_from_a_model(tmp_path):
    files = {"a.py": "SECRET_KEY = 'dev'", "b.py": "SECRET_KEY = os.getenv('KEY') or 'our own words'"}
    assert [bool(secrets_in(x)) for x in Scope.of(write_files(tmp_path, files), ".").files] == [False, True]
