"""The list of runs, as `ls` and the dashboard show it: a row for each, with where it stands in the queue or in git."""
