"""The models' APIs, and the scripted models that stand in for them in demos."""
