import json

import pytest

from crewline.protocol import masking


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", ())


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgresql://ada:plain@db/shop", "postgresql://ada:***@db/shop"),
        ("postgresql://ada:p@ss@db/shop failed", "postgresql://ada:***@db/shop failed"),
        ("postgresql://ada:a/b?c#d:e@db:5432/shop", "postgresql://ada:***@db:5432/shop"),
        ("mysql://ada:12/ab@db/shop", "mysql://ada:***@db/shop"),
        ("https://ada@corp.example:p/w@host/x", "https://ada@corp.example:***@host/x"),
        ("redis://:it's@cache", "redis://:***@cache"),
        ('{"a":"amqp://u:p@mq","b":"ada@example.com"}', '{"a":"amqp://u:***@mq","b":"ada@example.com"}'),
        ("redis://u:p@one,redis://u:q@two", "redis://u:***@one,redis://u:***@two"),
        ("postgresql://db/shop?password=a%2Fb&user=ada", "postgresql://db/shop?password=***&user=ada"),
        ("https://host/?a=1&access_token=abc", "https://host/?a=1&access_token=***"),
        ("Server=db;Pwd=abc;Database=shop", "Server=db;Pwd=***;Database=shop"),
        ("host=db password='a b' dbname=shop", "host=db password=*** dbname=shop"),
    ],
)
def test_a_password_in_an_address_is_masked(text, masked):
    assert masking.mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:8080/@ada?mail=ada@example.com",
        "https://example.com/ada@example.com",
        "git+ssh://git@example.com:22/shop.git@v1",
        "http://[::1]:80/@ada",
        "connect(user=user, password=password)",
        "https://example.com/?page_token=2",
    ],
)
def test_text_with_no_password_is_left_alone(text):
    assert masking.mask(text) == text


def test_secret_variables_are_masked_however_they_are_written():
    key, pem = 'a"b/c\\d 1234', "-----BEGIN-----\n" + "Q" * 64 + "\n-----END-----"
    masking.remember_variables(
        {
            "SHOP_API_KEY": key,
            "SIGNING_PRIVATE_KEY": pem,
            "PGPASSWORD": "opensesame",
            "STRIPE_KEY": "made_up_0123456789",
            "DATABASE_URL": "postgresql://ada:p%40ss-word@db/shop",
            "OTHER_URL": "postgresql://postgres:postgres@db/shop",
            "SORT_KEY": "created_at",
            "TLS_KEY": "/etc/certificates/2027.key",
        }
    )
    forms = [key, json.dumps(key)[1:-1], "a%22b%2Fc%5Cd%201234", "Q" * 64, pem, "opensesame", "p@ss-word"]
    assert {masking.mask(form) for form in [*forms, "made_up_0123456789"]} == {"***"}
    plain = "postgres created_at /etc/certificates/2027.key"
    assert masking.mask(plain) == plain
    assert masking.mask_values({key: [1, None, {"a": f"<{key}>"}]}) == {"***": [1, None, {"a": "<***>"}]}
