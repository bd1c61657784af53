"""Label Studio's tasks, with the parts that the connector reads."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

MODEL_VERSION = "bisector-queue"
"""Marks the connector's predictions among any others."""

# Label Studio applies `include` to a task's annotations as it stands, and to its predictions by dotted name.
FIELDS = (
    "id,data,annotations,updated_at,result,completed_by,was_cancelled,"
    "predictions.id,predictions.model_version,predictions.result"
)


@dataclass(frozen=True, slots=True)
class Annotation:
    id: int
    user: int | None
    skipped: bool
    result: list[Any]
    updated: datetime

    @classmethod
    def parse(cls, annotation: dict[str, Any]) -> "Annotation":
        # The task list spells the user out, where a webhook gives the number alone.
        user = annotation["completed_by"]
        result = annotation["result"]
        return cls(
            int(annotation["id"]),
            None if user is None else int(user["id"] if isinstance(user, dict) else user),
            bool(annotation["was_cancelled"]),
            result if isinstance(result, list) else [],
            datetime.fromisoformat(annotation["updated_at"]),
        )


@dataclass(frozen=True, slots=True)
class Task:
    """`prediction` is the id of the connector's prediction, and `prelabelled` says whether that proposes a label."""

    id: int
    data: dict[str, Any]
    annotations: list[Annotation]
    prediction: int | None
    prelabelled: bool

    @classmethod
    def parse(cls, task: dict[str, Any]) -> "Task":
        ours: Any = next((each for each in task["predictions"] if each["model_version"] == MODEL_VERSION), {})
        annotations = [Annotation.parse(annotation) for annotation in task["annotations"]]
        return cls(task["id"], task["data"], annotations, ours.get("id"), bool(ours.get("result")))
