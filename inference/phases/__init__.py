"""Works out which contrast phase or sequence each volume is, and which volume is the reference."""
