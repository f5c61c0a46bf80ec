class Error(Exception):
    """The base class of symshape's exceptions. `node` names the node that caused the error, if any."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node


_ARGUMENT_BY_FLAG = {
    "input": "inputs",
    "dim": "dims",
    "value": "values",
    "assume": "assume",
    "rules": "rules",
    "program": "program",
    "budget": "budget",
    "constraint": "constraints",
    "opt": "optimum",
}


def rename_flags(message: str) -> str:
    """The engine's messages name command-line flags. `--dim n=1..8` becomes `dims={"n": "1..8"}`."""
    if "--" not in message:
        return message
    import re

    def format_argument(match: re.Match[str]) -> str:
        argument = _ARGUMENT_BY_FLAG[match["flag"]]
        if match["name"] and argument in ("inputs", "dims", "values"):
            return f'{argument}={{"{match["name"]}": "{match["items"]}"}}'
        if match["condition"]:
            return f"{argument}={match['condition']}"
        return f"{argument} {match['name']}={match['items']}" if match["name"] else f"{argument}="

    flag = rf"(?<!\S)--(?P<flag>{'|'.join(_ARGUMENT_BY_FLAG)})(?![\w-])"
    operand = r"(?: (?P<condition>'[^']*')| (?P<name>[^\s=]+)=(?P<items>\S*?)(?=[:;]?(?:\s|$)))?"
    return re.sub(flag + operand, format_argument, message)


class UsageError(Error, ValueError):
    """A declaration or an argument is invalid."""


class FileError(Error):
    """A file cannot be read or written, is malformed, or exceeds a documented limit."""


class RejectedError(Error, ValueError):
    """The model cannot run on the given sizes, or on any."""
