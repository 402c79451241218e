"""The installed models and the ways to run them. The shipped ones are in `bundles`."""
