# What the agent CLIs need, and what a small Python or Node task needs.
FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates curl git procps python-is-python3 python3 python3-pip python3-venv ripgrep \
 && rm -rf /var/lib/apt/lists/*
ENV PIP_BREAK_SYSTEM_PACKAGES=1
