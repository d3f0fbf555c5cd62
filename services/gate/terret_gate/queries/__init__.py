"""Tables to reply models. Whatever takes a caller gives only what that caller may see."""
