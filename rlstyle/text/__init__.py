"""Between the text that people write and the sentences that a policy knows. None of it needs PyTorch."""
