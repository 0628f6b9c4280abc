"""Times each fixed op beside its peers. Run it with `python -m recrash.bench`."""
