"""The administrator's web pages and JSON API."""
