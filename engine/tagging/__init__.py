"""Write tempo, key and genre to the tags of audio files, and undo those edits."""
