"""The database, which holds all of the bot's state."""
