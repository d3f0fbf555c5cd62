"""Reading and changing stored profiles, with what is kept beside them."""
