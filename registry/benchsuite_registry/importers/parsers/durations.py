"""A labelled duration, such as `Training time: 3.2 min` or `学習時間(分): 1.17`."""

import re
from collections.abc import Iterator, Sequence

from benchsuite_registry.importers import parsed, values, vocabulary

NAME = "labelled durations"

_UNIT = "|".join(sorted(map(re.escape, vocabulary.UNIT_SECONDS), key=len, reverse=True))
_NUMBER = r"\d{1,9}(?:[.,]\d{1,20})?"
_PART = re.compile(rf"({_NUMBER}) ?({_UNIT})(?![a-zа-я])\.?", re.IGNORECASE)
_STATEMENT = re.compile(
    r"(?P<label>.{2,100}?)(?: ?[:=] *| took | in | is | was )"
    rf"(?P<value>\d{{1,4}}(?::\d\d){{1,2}}(?:\.\d{{1,9}})?"
    rf"|(?:{_NUMBER} ?(?:{_UNIT})(?![a-zа-я])\.? ?){{1,3}}|{_NUMBER})"
    r"(?P<after> ?(?:/|per |par |pro |на )\w{1,12})?\s*(?:[.,;(|].{0,100})?",
    re.IGNORECASE,
)
_UNIT_IN_LABEL = re.compile(rf"[(\[] ?({_UNIT})\.? ?[)\]]| in ({_UNIT})$", re.IGNORECASE)
_TIME = re.compile("|".join([*map(re.escape, vocabulary.TIME), "complete", "finished"]), re.I)
_TRAINING = vocabulary.any_of(*vocabulary.TRAINING)
_EVALUATION = vocabulary.any_of(*vocabulary.EVALUATION)
_EPOCH = vocabulary.any_of(*vocabulary.EPOCH)
_NUMBERED_EPOCH = re.compile(r"epoch[ :#\[]{0,3}(\d{1,7})", re.IGNORECASE)
_SEVERAL_EPOCHS = re.compile(r"(?<!\d)(?!1 ?\D)\d+ ?(?:epochs|エポック|эпох)", re.IGNORECASE)
_TOTAL = vocabulary.any_of(*vocabulary.TOTAL)
_WHOLE_RUN = re.compile(r"\W*(elapsed|wall|total)( \w+)? time\W*", re.IGNORECASE)
_OTHER_TIME = re.compile(
    r"\beta\b|remain|estimat|残り|\b(step|batch|iter|sample|image|data|load|start|end)\w*|\(.*=|%\|",
    re.I,
)


def parse(lines: Sequence[parsed.Line]) -> Iterator[parsed.Parsed]:
    for number, text in lines:
        if len(text) > 250 or not _TIME.search(text):
            continue
        fields = _STATEMENT.fullmatch(text.strip(" \t*-•#`").replace("**", ""))
        if fields is None:
            continue
        label, after = fields["label"], fields["after"] or ""
        about_a_run = any(words.search(label) for words in (_TRAINING, _EVALUATION, _EPOCH))
        timed = _TIME.search(text[: text.rfind(fields["value"])])
        if not timed or not (about_a_run or _WHOLE_RUN.fullmatch(label)):
            continue
        if _OTHER_TIME.search(label) or (after and not _EPOCH.search(after)):
            continue
        try:
            seconds, resolution = _seconds(fields["value"], label)
        except ValueError as error:
            yield parsed.ParseWarning(number, f"this time is ignored: {error}")
            continue
        trains = _TRAINING.search(label) or not _EVALUATION.search(label)
        phase: parsed.Phase = "train" if trains else "eval"
        if numbered := _NUMBERED_EPOCH.search(label):
            yield parsed.Epoch(number, phase, seconds, resolution, int(numbered[1]))
        else:
            kind = _kind(label + after)
            yield parsed.Duration(number, phase, seconds, resolution, kind, label.casefold())


def _kind(words: str) -> parsed.DurationKind:
    if _TOTAL.search(words) or _SEVERAL_EPOCHS.search(words):
        return "total"
    return "mean_epoch" if _EPOCH.search(words) else "unknown"


def _seconds(value: str, label: str) -> tuple[float, float]:
    """Returns the seconds and their resolution. Raises ValueError if the value is ambiguous."""
    if value.count(":") == 1:
        raise ValueError(f"{value} may be hours and minutes, or minutes and seconds")
    if ":" in value:
        parts = [(str(values.clock_seconds(value)), "s")]
    elif not (parts := _PART.findall(value)):
        if (unit := _UNIT_IN_LABEL.search(label)) is None:
            raise ValueError(f"{value} has no unit; add one, such as s or min")
        parts = [(value, unit[1] or unit[2])]
    seconds = resolution = 0.0
    for number, name in parts:
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
            raise ValueError(f"the comma in {number} may mark thousands or decimals")
        size = vocabulary.UNIT_SECONDS.get(name.casefold(), 0)
        seconds += float(number.replace(",", ".")) * size
        resolution = size / 10 ** len(number.replace(",", ".").partition(".")[2])
    if not 1e-6 <= seconds < 1e8:
        raise ValueError(f"{value.strip()} is out of range")
    return round(seconds, 6), max(resolution, 1e-6)
