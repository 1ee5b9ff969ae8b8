from evals.simulated import agent

from fairtrial import Environment, Experiment

experiment = Experiment(
    description="No reminder", agent=agent, environment=Environment("plain", files={"price.py": ""}), runs=10
)
