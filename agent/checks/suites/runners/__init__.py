"""The test runners whose tests are known by name with no settings. Each has a file, and a row in table.py."""
