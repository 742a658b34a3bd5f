"""What a prompt costs under a provider's cache, in units of one uncached input token."""

READ, WRITE = 0.1, 1.25
"""The prices of reading a token from the cache, and of writing one to it."""

REWRITE = WRITE - READ
"""What each token of the prompt costs extra when the tool list changes, since tools come first."""

CHARS_PER_TOKEN = 4
