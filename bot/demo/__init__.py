"""`trunkline demo`: the real server, the sandbox and a small CI, all on loopback."""
