"""The `locac` command against the real servers. The puppet's cues and replies are in puppet.py."""

import pytest

AUDIT = ("--model", "puppet", "--fail-on", "high")


def said(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def numbers(target):
    (target / "numbers.txt").write_text("".join(f"{number**5}\n" for number in range(1000, 1900)))


def test_llama_reads_records_overflows_compacts_and_exits_3(servers, locac, numbers):
    servers.llama(8192)
    first = locac(*AUDIT, "audit this")
    assert first.returncode == 3 and "unpack.py:8" in first.stdout, said(first)

    # Each digit is a token, so the file is three times what locac expects, and the server has to refuse it.
    second = locac(*AUDIT, "--continue", "PUPPET-OVERFLOW")
    assert second.returncode == 3 and "I went on after the compaction." in second.stdout, said(second)
    log = servers.log.read_text()
    assert "exceeds the available context size" in log
    assert "failed to parse grammar" not in log and "Roles must alternate" not in log


def test_llama_with_a_template_that_has_no_tools_fails_the_run(servers, locac):
    servers.llama(8192, tools=False)
    done = locac("--model", "puppet", "audit this: " + "a[1]=b(2);" * 300)
    assert done.returncode == 1 and "would drop the tools" in said(done), said(done)


def test_llama_takes_a_note_or_a_prompt_after_a_result(servers, locac):
    servers.llama(8192)
    first = locac("--max-tokens", "1k", "audit this")
    assert first.returncode == 2, said(first)
    second = locac("--fail-on", "high", "--continue", "go on")
    assert second.returncode == 3, said(second)


def test_llama_with_too_small_a_window_is_named_as_that(servers, locac):
    servers.llama(4096)
    done = locac(*AUDIT, "audit this")
    assert done.returncode == 1 and "window of 4,096 tokens is too small" in said(done), said(done)


def test_ollama_cuts_the_prompt_so_the_run_fails_with_the_fix(servers, locac):
    servers.ollama(4096)
    done = locac("--model", "puppet", "audit this, and " + "look closely " * 200)
    assert done.returncode == 1 and "cut the prompt to 4,096 tokens" in said(done), said(done)
    assert "OLLAMA_CONTEXT_LENGTH" in said(done) and "truncating input prompt" in servers.log.read_text()


def test_ollama_as_it_comes_fails_even_a_short_prompt(servers, locac):
    servers.ollama()
    done = locac("--model", "puppet", "audit")
    assert done.returncode == 1 and "OLLAMA_CONTEXT_LENGTH" in said(done), said(done)


def test_ollama_with_that_fix_audits(servers, locac):
    servers.ollama(32768)
    done = locac(*AUDIT, "--context-window", 32768, "audit this")
    assert done.returncode == 3, said(done)


def test_ollama_drops_older_messages_so_the_run_fails(servers, locac):
    servers.ollama(8192)
    assert locac(*AUDIT, "audit this. " + "Look at the code. " * 400).returncode == 3
    done = locac(*AUDIT, "--continue", "Go on. " + "Look at the code. " * 600)
    assert done.returncode == 1 and "cut the prompt" in said(done), said(done)


def test_ollama_cuts_a_little_after_a_restart_and_each_run_fails(servers, locac):
    servers.ollama(8192)
    assert locac(*AUDIT, "audit this. " + "Look at the code. " * 400).returncode == 3
    for words in (350, 1):
        done = locac(*AUDIT, "--continue", "Go on. " + "Look at the code. " * words)
        assert done.returncode == 1 and "cut the prompt" in said(done), said(done)


def test_ollama_swallows_a_malformed_call_and_the_model_is_told(servers, locac):
    servers.ollama(32768)
    done = locac(*AUDIT, "PUPPET-MALFORMED")
    assert "I was told that my reply was empty." in done.stdout, said(done)
