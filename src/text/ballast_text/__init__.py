"""The Python half of text handling, embedded in the binary. A ValueError's message is for the user."""
