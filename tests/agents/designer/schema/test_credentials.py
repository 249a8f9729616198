import pytest

from harness.schemas import read

PLAIN = "CREATE TABLE plain (id int PRIMARY KEY);"


def hidden(sql):
    spec, _ = read(PLAIN + sql, "PostgreSQL")
    fields = ((x.table, key, field) for x in spec.entities.values() for key, field in x.fields.items())
    return {f"{table}.{field.column or key}" for table, key, field in fields if field.secret}


def test_credentials_are_told_from_columns_about_them():
    secret = """password PasswordHash passwordsalt user_pass userpwd encrypted_password password_digest salt
        remember_token api_key apiKey client_secret otp_secret private_key user_activation_key refresh_token
        recovery_codes pwd twofa_key totp_key mfa_key 2fa_seed two_factor_seed stripe_key vapid_key_2 hmac
        database_url slack_webhook_url connection_string invite_code card_number senha passwort secret_id
        loginkey user_actkey invite_key bounceaccountpass key_auth"""
    plain = """passport compass token_type password_changed_at key sort_key public_key ssh_public_key meta_key
        hashtag secretary keyword monkey mfa_method login postal_code website_url tokenizer configkey"""
    columns = ", ".join(f'"{x}" text' for x in f"{secret} {plain}".split())
    numbers = "token_count int, customer_key int, sms_code int"
    assert hidden(f"CREATE TABLE t (id int PRIMARY KEY, {columns}, {numbers});") == {
        f"t.{x}" for x in (*secret.split(), "sms_code")
    }


@pytest.mark.parametrize("kind", ["uuid", "varchar(36)"])
@pytest.mark.parametrize("name", ["session", "session_data", "pass", "api_key", "token", "password_policy"])
def test_a_key_named_after_its_table_is_no_credential(name, kind):
    assert not hidden(f"""
        CREATE TABLE {name} ({name}_id {kind} PRIMARY KEY, title text, remark_key {kind});
        CREATE TABLE remark (remark_key {kind} PRIMARY KEY, {name}_id {kind});
    """)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("sessions (session_id varchar(128) PRIMARY KEY, expires int)", "sessions.session_id"),
        ("session (sid text PRIMARY KEY, expire timestamp)", "session.sid"),
        ("user_session (id uuid PRIMARY KEY, user_id int, expires_at timestamp)", "user_session.id"),
        ("session (id text PRIMARY KEY, session_token text, expires timestamp)", "session.session_token"),
        ("visit (id int PRIMARY KEY, session_id text)", "visit.session_id"),
        ("api_keys (key text PRIMARY KEY, name text)", "api_keys.key"),
        ("otps (id int PRIMARY KEY, code int)", "otps.code"),
        ("invitations (id uuid PRIMARY KEY, code text, email text)", "invitations.code"),
    ],
)
def test_a_table_of_credentials_gives_away_none(table, expected):
    assert hidden(f"CREATE TABLE {table};") == {expected}


def test_the_key_of_a_sign_in_is_hidden_wherever_it_is_copied():
    assert hidden("""
        CREATE TABLE bb_sessions (session_id text PRIMARY KEY, session_ip text);
        CREATE TABLE bb_confirm (session_id text, n int, PRIMARY KEY (session_id, n));
        CREATE TABLE bb_log (id int PRIMARY KEY, session text);
    """) == {"bb_sessions.session_id", "bb_confirm.session_id", "bb_log.session"}
