"""The structured answers that models must give. Strict, so that "yes" or 1 is no verdict."""

from typing import Literal

from pydantic import BaseModel, Field, StrictBool


class ModelVerdict(BaseModel):
    reason: str = Field(min_length=1, description="What in the evidence decides the question.")
    passed: StrictBool


class ModelAnswer(BaseModel):
    evaluation: str = Field(description="The id of an evaluation in the digest.")
    answer: str
    attempts: list[str] = Field(description="Ids of attempts in the digest that show it.")


class ModelRemark(BaseModel):
    evaluation: str = Field(description="The id of an evaluation in the digest.")
    level: Literal["concern", "suggestion"]
    text: str
    attempts: list[str] = Field(description="Ids of attempts in the digest that show it.")


class ModelAnalysis(BaseModel):
    answers: list[ModelAnswer]
    remarks: list[ModelRemark]
