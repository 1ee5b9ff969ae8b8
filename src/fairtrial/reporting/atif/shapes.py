"""The parts of ATIF v1.8 that an export uses. Its validator refuses any other key, except within `extra`."""

from typing import Any, Literal

import msgspec

VERSION = "ATIF-v1.8"
Source = Literal["system", "user", "agent"]


class Shape(msgspec.Struct, omit_defaults=True):
    """None stands for what is unknown or does not apply, and is not written."""


class Metrics(Shape):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    extra: dict[str, Any] = {}


class FinalMetrics(Shape):
    total_prompt_tokens: int | None = None
    total_completion_tokens: int | None = None
    total_cached_tokens: int | None = None
    total_cost_usd: float | None = None
    total_steps: int | None = None
    extra: dict[str, Any] = {}


class Call(Shape):
    tool_call_id: str
    function_name: str
    arguments: dict[str, Any]
    extra: dict[str, Any] = {}


class Reference(Shape):
    trajectory_id: str


class Result(Shape):
    source_call_id: str | None = None
    content: str | None = None
    subagent_trajectory_ref: list[Reference] = []


class Observation(Shape):
    results: list[Result]


class Step(Shape):
    step_id: int
    source: Source
    message: str
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[Call] = []
    observation: Observation | None = None
    metrics: Metrics | None = None
    llm_call_count: int | None = None
    extra: dict[str, Any] = {}


class Agent(Shape):
    name: str
    version: str
    model_name: str | None = None


class Trajectory(Shape, kw_only=True):
    schema_version: str
    session_id: str | None = None
    trajectory_id: str
    agent: Agent
    notes: str | None = None
    steps: list[Step]
    subagent_trajectories: "list[Trajectory]" = []
    final_metrics: FinalMetrics
    extra: dict[str, Any] = {}
