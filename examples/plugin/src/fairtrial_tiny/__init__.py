"""An agent and a sandbox for fairtrial, made of its public names only."""
