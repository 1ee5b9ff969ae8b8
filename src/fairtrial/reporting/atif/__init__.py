"""An attempt as a trajectory in ATIF, the Agent Trajectory Interchange Format. Start at `trajectory.py`."""
