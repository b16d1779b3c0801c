"""The Memories page: a conversation beside what each system stored of it."""
