"""The front end for Harbor's task folders."""
