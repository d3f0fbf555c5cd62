"""The preferences service: learns from feedback what each user wants, and tells their agent."""
