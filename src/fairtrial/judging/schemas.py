"""The structured answers that models must give. They are read strictly, so that "yes" or 1 is no verdict."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

EvaluationId = Annotated[str, Meta(description="The id of an evaluation in the digest.")]
AttemptIds = Annotated[list[str], Meta(description="Ids of attempts in the digest that show it.")]


class ModelVerdict(Struct):
    reason: Annotated[str, Meta(min_length=1, description="What in the evidence decides the question.")]
    passed: bool


class ModelAnswer(Struct):
    evaluation: EvaluationId
    answer: str
    attempts: AttemptIds


class ModelRemark(Struct):
    evaluation: EvaluationId
    level: Literal["concern", "suggestion"]
    text: str
    attempts: AttemptIds


class ModelAnalysis(Struct):
    answers: list[ModelAnswer]
    remarks: list[ModelRemark]


def json_schema(kind: type) -> dict[str, Any]:
    """In one piece, since not every server follows a `$ref`."""
    [top], parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def inlined(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(parts[node["$ref"]])
        return {name: inlined(value) for name, value in node.items()}

    return dict(inlined(top))
