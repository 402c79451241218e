"""Finds the lesions in all registered phases, and outlines and sizes each one."""
