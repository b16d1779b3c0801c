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


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match="MEMBENCH_TIMEOUT"):
        load_settings(MEMBENCH_TIMEOUT="soon")
