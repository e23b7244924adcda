"""The spellings of emotions that mean the same."""

SPELLINGS = {
    "neutral": ("neu", "neutrality"),
    "surprise": ("sur", "surprised"),
    "fear": ("fea", "fearful", "afraid", "scared"),
    "sadness": ("sad",),
    "joy": ("hap", "happy", "happiness", "joyful"),
    "disgust": ("dis", "disgusted"),
    "anger": ("ang", "angry"),
    "excitement": ("exc", "excited"),
    "frustration": ("fru", "frustrated"),
}
MEANINGS = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings}


def meaning(label: str) -> str:
    return MEANINGS.get(label.casefold(), label.casefold())
