"""A finished change in the place of a worker: it is handed in, claims once, and mends nothing."""
