"""Facts and config in; ready, waiting or refused out, with reasons. No I/O."""
