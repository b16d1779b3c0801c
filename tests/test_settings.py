import pytest

from membench.errors import InputError
from membench.settings import load_settings


def test_the_environment_wins_over_the_local_env_file_which_wins_over_the_home_one(home, monkeypatch):
    home.mkdir()
    (home / ".env").write_text("ZEP_API_KEY=home\nMEM0_API_KEY=home\nLLM_API_KEY=home", encoding="utf-8")
    (home.parent / ".env").write_text("ZEP_API_KEY=local\r\nMEM0_API_KEY=local\r\n", encoding="utf-8-sig")
    monkeypatch.setenv("ZEP_API_KEY", "environment")
    settings = load_settings()
    keys = (settings.zep_api_key, settings.mem0_api_key, settings.openai_api_key)
    assert [key.get_secret_value() for key in keys] == ["environment", "local", "home"]


def test_the_main_key_never_goes_to_another_server():
    settings = load_settings(OPENAI_API_KEY="main", JUDGE_BASE_URL="http://127.0.0.1:9/v1/")
    assert settings.endpoint("embedding").api_key == "main"
    judge = settings.endpoint("judge")
    assert (judge.base_url, judge.api_key) == ("http://127.0.0.1:9/v1", None)


A, B, OPENAI = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", "https://api.openai.com/v1"


@pytest.mark.parametrize(
    ("environment", "file", "role", "expected"),
    [
        (f"OPENAI_BASE_URL={A} LLM_BASE_URL={B} LLM_API_KEY=b", "", "answer", (A, None)),
        (f"OPENAI_API_KEY=openai LLM_BASE_URL={B} LLM_API_KEY=b", "", "answer", (B, "b")),
        (f"OPENAI_API_KEY=openai LLM_BASE_URL={B}", "", "answer", (B, None)),
        (f"OPENAI_BASE_URL={A} LLM_API_KEY=a", "", "answer", (A, "a")),
        (f"OPENAI_BASE_URL={A}", "OPENAI_API_KEY=openai", "answer", (A, None)),
        (f"OPENAI_BASE_URL={A}", f"OPENAI_BASE_URL={B} OPENAI_API_KEY=b", "answer", (A, None)),
        (
            f"OPENAI_BASE_URL={A}/other",
            f"OPENAI_BASE_URL={A} OPENAI_API_KEY=a",
            "answer",
            (f"{A}/other", "a"),
        ),
        ("OPENAI_API_KEY=b", f"OPENAI_BASE_URL={B}", "answer", (B, "b")),
        ("OPENAI_API_KEY=openai", f"OPENAI_BASE_URL={B} OPENAI_API_KEY=b", "answer", (B, "b")),
        ("OPENAI_API_KEY=new", "OPENAI_API_KEY=old OPENAI_BASE_URL=", "answer", (OPENAI, "new")),
        (f"OPENAI_BASE_URL={A} JUDGE_API_KEY=judge", "", "judge", (A, "judge")),
        (f"OPENAI_BASE_URL={A} OPENAI_API_KEY=a", "JUDGE_API_KEY=openai", "judge", (A, "a")),
        (f"JUDGE_BASE_URL={A}", f"JUDGE_BASE_URL={B} JUDGE_API_KEY=b", "judge", (A, None)),
    ],
)
def test_a_key_goes_only_to_the_server_that_it_was_given_for(
    home, monkeypatch, environment, file, role, expected
):
    (home.parent / ".env").write_text(file.replace(" ", "\n"), encoding="utf-8")
    for assignment in environment.split():
        monkeypatch.setenv(*assignment.split("="))
    endpoint = load_settings().endpoint(role)
    assert (endpoint.base_url, endpoint.api_key) == expected


def test_a_vendors_key_is_kept_from_another_server_and_still_masked(monkeypatch):
    monkeypatch.setenv("LETTA_API_KEY", "for-the-cloud")
    settings = load_settings(LETTA_BASE_URL=A)
    assert settings.letta_api_key is None
    assert "for-the-cloud" in settings.secrets()


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match="MEMBENCH_TIMEOUT"):
        load_settings(MEMBENCH_TIMEOUT="soon")
