"""An upper abdomen that is made up from a seed."""
