"""What acts: the runner, its models, tools, workspace and checks, and the operator's controls."""
