"""Pages for people: one layout, one way to sign in, and the guards that every page gets."""
