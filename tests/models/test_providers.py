import pytest

from failfirst.errors import InputError
from failfirst.models.http.credentials import key_variable, read_key
from failfirst.models.providers import resolve_endpoint

LOCAL = "http://127.0.0.1:1/v1"


def test_a_name_may_hold_slashes():
    endpoint = resolve_endpoint("openrouter/meta/llama:free", None, None, {})
    assert (endpoint.name, endpoint.base_url) == ("meta/llama:free", "https://openrouter.ai/api/v1")


@pytest.mark.parametrize(
    ("model", "written", "meant"),
    [
        ("chat/m", f" {LOCAL}/ ", LOCAL),
        ("ollama/m", "box", "http://box:11434"),
        ("ollama/m", "box:9", "http://box:9"),
    ],
)
def test_base_url_is_read_as_the_sdk_reads_it(model, written, meant):
    assert resolve_endpoint(model, written, None, {}).base_url == meant


@pytest.mark.parametrize(
    ("model", "base_url", "params", "message"),
    [
        ("gpt-5", None, {}, "not PROVIDER/NAME; the providers are anthropic, openai"),
        ("openai/", None, {}, "not PROVIDER/NAME"),
        ("antropic/m", None, {}, "did you mean anthropic/m"),
        ("chat/m", None, {}, "set base_url"),
        ("chat/m", "localhost:8080", {}, "not a URL"),
        ("chat/m", "http://h:port/v1", {}, "not a URL"),
        ("chat/m", "http://me:hunter2@h/v1", {}, "no credentials"),
        ("chat/m", "http://h/v1?key=hunter2", {}, "no credentials"),
        ("chat/m", LOCAL, {"messages": []}, "remove `messages`"),
        ("openai/m", None, {"context_management": [{"type": "compaction"}]}, "whole history"),
        ("chat/m", LOCAL, {"stream": True}, "remove `stream`"),
        ("chat/m", LOCAL, {"api_key": "hunter2"}, "remove `api_key`"),
        ("openai/m", None, {"truncation": "auto"}, "remove `truncation`"),
        ("chat/m", LOCAL, {"timeout": "soon"}, "`timeout`"),
        ("chat/m", LOCAL, {"price": {"input": 1}}, "`output`"),
        ("chat/m", LOCAL, {"max_tokens": 1, "num_predict": 2}, "keep one"),
    ],
)
def test_a_wrong_setting_gets_one_line(model, base_url, params, message):
    with pytest.raises(InputError, match=message) as error:
        resolve_endpoint(model, base_url, None, params)
    assert "hunter2" not in str(error.value)


def test_a_key_in_place_of_its_variable_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="never the key itself") as error:
        resolve_endpoint("openai/m", None, "sk-hunter2", {})
    assert "hunter2" not in str(error.value)


def test_only_a_vendors_own_url_needs_a_key():
    with pytest.raises(InputError, match="set ANTHROPIC_API_KEY"):
        read_key(resolve_endpoint("anthropic/m", None, None, {}))
    assert read_key(resolve_endpoint("anthropic/m", LOCAL, None, {})) is None
    assert read_key(resolve_endpoint("ollama/m", None, None, {})) is None


def test_chat_has_a_key_only_if_one_is_named(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("MINE", "mine\r\n")
    assert key_variable(resolve_endpoint("chat/m", LOCAL, None, {})) is None
    assert read_key(resolve_endpoint("chat/m", LOCAL, None, {})) is None
    assert read_key(resolve_endpoint("chat/m", LOCAL, "MINE", {})) == "mine"


def test_a_key_that_cannot_be_a_header_is_refused(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "two\nlines")
    with pytest.raises(InputError, match="OPENAI_API_KEY holds characters"):
        read_key(resolve_endpoint("openai/m", LOCAL, None, {}))
