"""Limits far above real use. Past one, input is refused at once rather than exhausting memory."""

MAX_FRAME_PIXELS = 8192 * 8192
MAX_UTTERANCE_SECONDS = 600.0
MAX_UTTERANCE_CHARACTERS = 50_000
MAX_TRANSCRIPT_BYTES = 64 * 2**20
MAX_TABLE_BYTES = 512 * 2**20
MAX_DIALOGUE_UTTERANCES = 200_000
