"""C-ECHO and C-STORE, as a listener and as a sender."""
