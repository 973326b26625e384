"""A chat goes on with real tools on every back end."""

from tests.support.resumed import FOLDER, LOGGED, claude_chat, git, read, repository
from tests.support.runs import is_probe, only, tally, write
from tests.support.standin import StandIn, call, say


def test_the_historys_paths_lead_to_the_copy(cli, backend):
    def script(request):
        if is_probe(request) or "Now." in request.text:
            return say("Finished.")
        path = next(each.input["file_path"] for message in request.messages for each in message.calls)
        assert path.startswith(FOLDER) == (backend != "none")
        return [say("Now."), call("Edit", file_path=path, old_string="", new_string="rounding")]

    repository()
    cli("dump-fixture", claude_chat(read("CHANGES", "")), "-o", "chat.json")
    with StandIn(script) as server:
        test = {"model": "chat/m", "base_url": server.base_url(), "history_file": "chat.json", "rule": "none"}
        test["environment"] = {"files": {"git": ".", "rev": git("rev-parse", "HEAD")}, "git": True}
        path = write("t.yaml", test | {"assertions": {"end_state": [LOGGED]}})
        result = only(cli("run", path, "--trials=1", "--json", f"--sandbox={backend}"))
    assert tally(result, "with_rule") == (1, 0, 0), result
