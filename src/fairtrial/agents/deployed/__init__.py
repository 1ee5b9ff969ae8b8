"""An agent that is deployed behind HTTP: where it is, how a turn is sent, and how its reply reads."""
