"""Evaluations in TypeScript. They load and run in a Node process, whose side of the work is in runtime/."""
