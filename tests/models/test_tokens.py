from failfirst.models.tokens import estimate_tokens, least_tokens
from tests.support.model_requests import PIXEL, request, user, working


def test_prose_comes_to_about_four_characters_a_token():
    text = "Never edit files yourself: hand every change to a subagent, and review what it did. " * 10
    assert 3.7 < len(text) / estimate_tokens(text) < 4.4
    assert estimate_tokens("") == 0


def test_a_request_counts_its_system_prompt_tools_results_and_images():
    bare = estimate_tokens(request(user("hi"), system="", tools=[]))
    assert estimate_tokens(request(user("hi"), tools=[])) > bare
    assert estimate_tokens(request(user("hi"), system="")) > bare + 30
    assert estimate_tokens(request(user("hi", PIXEL), system="", tools=[])) > bare + 1000
    assert estimate_tokens(request(*working(1, words=1000))) > 1000


def test_the_floor_counts_only_words():
    assert least_tokens("one two, three\n\n four ---- 日本語") == 2
