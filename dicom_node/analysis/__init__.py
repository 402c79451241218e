"""One study, from its files to its result files. `runner` does the work, and `job` says what is asked of it."""
