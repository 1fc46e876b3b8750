"""What the tests and the benchmarks share: a project to work in, and a Messages API on loopback."""
