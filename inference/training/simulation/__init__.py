"""Simulated lesions, studies and phantoms, for training and for tests."""
