"""Feature extraction from audio files and samples."""
