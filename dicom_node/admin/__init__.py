"""Setting a node up and testing it: what the commands and the console share."""
