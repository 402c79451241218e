"""Which lesions were treated, and what still lives in them."""
