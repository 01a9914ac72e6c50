"""The bundle: one run of one machine, as one JSON document."""

from __future__ import annotations

import json
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, field_validator, model_validator

from benchsuite_runner.schema.base import Count, Model, Name, Note, Token
from benchsuite_runner.schema.case import RETRIED_STATUSES, Case, CaseKey, Conditions
from benchsuite_runner.schema.fingerprint import Fingerprint

FORMAT_VERSION = 1
MAX_CASES = 10_000

_MEASURED_NEEDS = ("workload_digest", "framework", "device", "variant", "precision", "threads")


class Source(Model):
    """Where reported figures come from, and which of its machines this is."""

    name: Name
    place: Name
    url: Note | None = None
    licence: Name | None = None
    credit: Name | None = None


class Plan(Model):
    """What a run set out to measure, so that it can be resumed."""

    profile: Name
    rounds: Count
    max_rounds: Count
    cases: Annotated[list[CaseKey], Field(max_length=MAX_CASES)]


class Bundle(Model):
    format_version: Annotated[int, Field(ge=FORMAT_VERSION, le=FORMAT_VERSION)]
    suite_version: Count
    benchsuite_version: Name | None = None
    origin: Literal["measured", "reported"]
    run_id: Token
    host_id: Token | None = None
    label: Name | None = None
    started_at: AwareDatetime | None = None
    complete: bool = True
    source: Source | None = None
    caveats: Annotated[list[Note], Field(max_length=100)] = []
    fingerprint: Fingerprint
    plan: Plan | None = None
    cases: Annotated[list[Case], Field(max_length=MAX_CASES)]

    @field_validator("started_at")
    @classmethod
    def _in_utc(cls, moment: datetime | None) -> datetime | None:
        if moment and not 1970 <= moment.year <= 9000:
            raise ValueError("the year must lie between 1970 and 9000")
        return moment and moment.astimezone(timezone.utc)

    @model_validator(mode="after")
    def _fits_its_origin(self) -> Bundle:
        if self.origin == "reported" and self.source is None:
            raise ValueError("source: a reported bundle must name its source")
        if self.origin == "measured" and self.started_at is None:
            raise ValueError("started_at: a measured bundle must say when it started")
        seen = set()
        for number, case in enumerate(self.cases):
            if case.identity() in seen:
                raise ValueError(f"cases.{number}: the same case appears twice")
            seen.add(case.identity())
            if self.origin == "reported":
                if case.rounds:
                    raise ValueError(f"cases.{number}.rounds: a reported case holds no rounds")
                continue
            if case.observations or case.score:
                raise ValueError(f"cases.{number}.observations: a measured case holds none")
            for name in _MEASURED_NEEDS:
                if getattr(case, name) is None:
                    raise ValueError(f"cases.{number}.{name}: a measured case needs it")
        return self

    @property
    def conditions(self) -> list[Conditions]:
        return [one.conditions for case in self.cases for one in case.rounds if one.conditions]

    @property
    def can_resume(self) -> bool:
        retry = any(case.status in RETRIED_STATUSES for case in self.cases)
        return self.origin == "measured" and self.plan is not None and (retry or not self.complete)

    @property
    def total_failure(self) -> str | None:
        """The first case's reason, if no case that ran gave a figure."""
        ran = [case for case in self.cases if case.status != "unsupported"]
        return ran[0].reason if ran and not any(case.usable_rounds for case in ran) else None

    def to_json(self, *, with_defaults: bool = True) -> str:
        """The file's text: ASCII, so that no shell redirect can damage it, and one case a line."""
        document = self.model_dump(
            mode="json", exclude_none=True, exclude_defaults=not with_defaults
        )
        cases = ",\n".join(f"  {json.dumps(case)}" for case in document.pop("cases"))
        head = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in document.items())
        return f'{{\n{head} "cases": [\n{cases}\n ]\n}}\n'


def json_schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Bundle.model_json_schema()}
