"""What the docs say that the gate answers, in plain Python. It imports nothing from the product."""
