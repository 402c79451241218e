"""The phase that a pass's measured enhancement shows."""
