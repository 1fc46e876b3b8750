"""The other models: the reviewer with its probes, and the evaluator."""
