"""The text of a Jupyter notebook."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from benchsuite_runner.errors import InputError

_TAG = re.compile(r"<(/?\w{1,20})[^<>]{0,1000}>")
_BREAKS = {
    "/td": "\t",
    "/th": "\t",
    "/tr": "\n",
    "/div": "\n",
    "/p": "\n",
    "br": "\n",
    "table": "\n",
}


def notebook_texts(text: str) -> Iterator[str]:
    """The prose and the output of each cell. Code is left out."""
    try:
        for cell in json.loads(text)["cells"]:
            if cell.get("cell_type") == "markdown":
                yield _joined(cell.get("source", ""))
            yield "".join(map(_output_text, cell.get("outputs", [])))
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
        raise InputError("the notebook is damaged; save it again, or paste its output") from None


def _joined(value: Any) -> str:
    return "".join(value).encode(errors="replace").decode()


def _output_text(output: dict[str, Any]) -> str:
    if "text" in output:
        return _joined(output["text"])
    data = output.get("data", {})
    shown = _joined(data.get("text/plain", ""))
    # The Trainer's bar and fastai's table are saved only as HTML.
    if "text/html" in data and (not shown or shown.startswith("<IPython")):
        source = " ".join(_joined(data["text/html"]).split())
        shown = html.unescape(_TAG.sub(lambda tag: _BREAKS.get(tag[1].lower(), ""), source))
    return f"\n{shown}\n"
