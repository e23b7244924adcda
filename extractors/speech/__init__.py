"""Voice activity detection, speech recognition and diarization."""
