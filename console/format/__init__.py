"""Words for runs, events and reports, shared by the commands and the console."""
