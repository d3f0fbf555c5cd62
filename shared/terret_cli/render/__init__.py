"""What a person sees: the services' replies as lines and tables."""
