import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from membench.errors import CallFailed, Cancelled, InputError, KeyRejected
from membench.models.cache.storage import SqliteCache
from membench.models.providers.command import command_line
from tests.models.helpers import ask

PARENT_OF_A_SLEEPER = """
import pathlib, subprocess, sys
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(400)"])
pathlib.Path("pid.tmp").write_text(str(child.pid))
pathlib.Path("pid.tmp").rename("pid")
child.wait()
"""


def program(source, arguments=""):
    Path("my model.py").write_text(source, encoding="utf-8")
    return f'command:"{sys.executable}" -S "my model.py" {arguments}'


def test_the_prompt_goes_to_standard_input_and_no_shell_sees_it(models, usage):
    echo = "import sys; sys.stdout.buffer.write(b'<think>a</think>' + sys.stdin.buffer.read())"
    prompt = "Zoë $(echo no) " * 20_000 + "end"
    reply = ask(models, prompt, program(echo, "--api-key hunter2222"))
    assert (reply.value, reply.cost_usd, usage[0].estimated) == (prompt, None, True)
    assert usage[0].model.endswith("--api-key ***")


def test_a_changed_script_is_asked_again(gateway, tmp_path):
    models = gateway(replies=SqliteCache(tmp_path / "cache.db")).client("s")
    first = program("print('one')")
    assert [ask(models, model=first).cached for _ in range(2)] == [False, True]
    assert ask(models, model=program("print('another')")).value == "another"


def test_windows_paths_and_shell_characters_survive():
    words = command_line(rf'command:"{sys.executable}" C:\new\tool.py "D:\My Files\a" #1 $HOME |')
    assert words[1:] == [r"C:\new\tool.py", r"D:\My Files\a", "#1", "$HOME", "|"]


def test_a_failing_program_fails_the_call_with_its_last_words(models, model_server):
    with pytest.raises(CallFailed, match=r"status 1: Bad key \*\*\*$"):
        ask(models, model=program(f"raise SystemExit('Bad key {model_server.key}')"))


def test_a_reply_keeps_a_plain_word_that_is_also_a_placeholder_key(gateway):
    models = gateway(JUDGE_API_KEY="ollama", MEM0_API_KEY="m0-secret-1").client("s")
    assert ask(models, model=program("print('ollama m0-secret-1')")).value == "ollama ***"


def test_a_program_that_hangs_times_out(gateway):
    with pytest.raises(CallFailed, match=r"no reply in 0\.2 s"):
        ask(gateway(MEMBENCH_TIMEOUT=0.2).client("s"), model=program("import time; time.sleep(400)"))


def test_stopping_ends_the_programs_children_too(gateway):
    stop = threading.Event()

    def stop_once_started():
        while not (Path("pid").exists() or stop.wait(0.02)):
            pass
        stop.set()

    threading.Thread(target=stop_once_started, daemon=True).start()
    with pytest.raises(Cancelled):
        ask(gateway(stop=stop).client("s"), model=program(PARENT_OF_A_SLEEPER))
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(Path("pid").read_text(encoding="utf-8")))
        while child.status() != psutil.STATUS_ZOMBIE:
            threading.Event().wait(0.02)


@pytest.mark.parametrize(
    ("model", "cause"),
    [("command:", "no program"), ("command:no-such-tool -p", "no-such-tool"), ('command:"a', "quotation")],
)
def test_a_bad_command_is_named_before_the_run_and_halts_one(gateway, model, cause):
    with pytest.raises(InputError, match=cause):
        gateway().check(model, "judge")
    with pytest.raises(KeyRejected, match=cause):
        ask(gateway().client("s"), model=model)
