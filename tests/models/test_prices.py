import pytest

from failfirst.conversation.replies import Usage
from failfirst.models.prices import cost, missing_price
from failfirst.models.providers import resolve_endpoint

USAGE = Usage(100_000, 1_000, cache_read_tokens=60_000, cache_write_tokens=30_000)
LOCAL = "http://127.0.0.1:1/v1"


def priced(model, usage=USAGE, base_url=None, **params):
    return cost(resolve_endpoint(model, base_url, None, params), usage)


def test_cache_reads_and_writes_have_their_own_prices():
    dollars = (10_000 * 1 + 1_000 * 5 + 60_000 * 0.1 + 30_000 * 1.25) / 1e6
    assert priced("anthropic/claude-haiku-4-5") == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("model", "base_url"),
    [
        ("openai/gpt-4o", None),
        ("gemini/gemini-2.5-flash", None),
        ("openrouter/anthropic/claude-haiku-4.5", None),
        ("chat/deepseek-chat", "https://api.deepseek.com/v1"),
    ],
)
def test_every_hosted_kind_is_in_the_table(model, base_url):
    assert 0 < priced(model, base_url=base_url) < 1


@pytest.mark.parametrize(
    ("model", "base_url"),
    [
        ("anthropic/not-yet-made", None),
        ("ollama/llama3", None),
        ("chat/gpt-4o", LOCAL),
        ("chat/m", "http://box"),
    ],
)
def test_an_unknown_price_is_none(model, base_url):
    assert priced(model, base_url=base_url) is None


def test_a_model_that_is_too_new_is_told_the_ways_on():
    line = missing_price(resolve_endpoint("anthropic/not-yet-made", None, None, {}))
    assert all(part in line for part in ("anthropic/not-yet-made", "params: {price:", "upgrade"))
    assert "upgrade" not in missing_price(resolve_endpoint("chat/m", LOCAL, None, {}))
    assert priced("anthropic/not-yet-made", price={"input": 1, "output": 0}) == pytest.approx(0.1)


def test_an_uncounted_call_is_not_free():
    assert priced("openai/gpt-4o", Usage()) is None


def test_the_users_price_comes_first():
    price = {"input": 2, "output": 10, "cache_read": 0}
    assert priced("openai/gpt-4o", price=price) == pytest.approx((40_000 * 2 + 1_000 * 10) / 1e6)


def test_cache_counts_beyond_the_total_do_not_crash_or_refund():
    odd = Usage(10, 0, cache_read_tokens=500)
    assert priced("openai/gpt-4o", odd) > 0
    assert priced("openai/gpt-4o", odd, price={"input": 2, "output": 1, "cache_read": 0}) == 0
