from typing import Annotated, Literal

from typer import Argument


def command(
    kind: Annotated[
        Literal["test", "project"], Argument(help="Of a test file, or of failfirst.yaml.")
    ] = "test",
) -> None:
    """Print the JSON Schema of a test file or of failfirst.yaml, for editors."""
    import json

    from failfirst.suite.schema import json_schema

    print(json.dumps(json_schema(kind), indent=2))
