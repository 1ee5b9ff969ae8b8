from evals.simulated import agent

from fairtrial import Environment, Experiment

experiment = Experiment(
    description="A reminder in the prompt",
    agent=agent,
    environment=Environment("plain", files={"price.py": ""}),
    runs=10,
    flags={"reminder": "Remember the test."},
)
