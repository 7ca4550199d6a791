"""How inner loops are compiled, and the vector arithmetic inside them."""
