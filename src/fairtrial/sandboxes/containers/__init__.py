"""Docker and Podman: images, the Python that we bring into them, and the services of a Compose file."""
