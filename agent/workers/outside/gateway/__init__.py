"""The only way from an outside agent to a model. It holds each request until the runner has metered and logged it."""
