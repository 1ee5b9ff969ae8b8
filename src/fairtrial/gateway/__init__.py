"""The sandbox's one way out: a model route that holds the key, and a proxy under the egress policy."""
