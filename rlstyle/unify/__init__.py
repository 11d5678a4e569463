"""Finding and mending the sentences that break the style of a document (Kyono, Yoshinaga and Sato)."""
