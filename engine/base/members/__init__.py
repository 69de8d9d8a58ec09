"""Files inside containers: the members of archives, and the audio cells of tables."""
