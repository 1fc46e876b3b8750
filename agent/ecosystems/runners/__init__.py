"""The test runners whose tests are known by name with no settings. Each is named by its ecosystem."""
