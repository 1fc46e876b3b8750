"""The programs that can be the worker in place of the built-in one. To add a vendor, write its file and list it."""
