import pytest

from membench.redaction import Scrubber, embedded_secrets, mask_embedded


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ('command:agent -H "Authorization: Bearer {}" --print', "sk-abc123"),
        ("command:agent -H 'x-api-key: {}'", "sk-abc123"),
        ("command:agent --header X-Goog-Api-Key:{}", "sk-abc123"),
        ('command:agent --api-key "{}"', "sk-abc123"),
        ('command:agent "--api-key={}"', "sk-abc123"),
        ("command:env 'OPENAI_API_KEY={}' agent", "sk-abc123"),
        ("https://me:{}@127.0.0.1/v1", "abc@123456"),
        ("https://me:{}@127.0.0.1/v1", "abc:123456"),
    ],
)
def test_a_secret_is_masked_where_it_stands_and_where_an_error_quotes_it(template, secret):
    text = template.format(secret)
    masked = mask_embedded(text)
    assert "abc" not in masked
    assert "123" not in masked
    assert mask_embedded(masked) == masked
    assert Scrubber(embedded_secrets(text))(f"{secret} was rejected") == "*** was rejected"


@pytest.mark.parametrize(
    "text", ["qwen3:8b", "command:agent --max-tokens 5", "The key: be brief", "http://127.0.0.1/@me/v1"]
)
def test_ordinary_text_is_left_alone(text):
    assert (mask_embedded(text), embedded_secrets(text)) == (text, [])
