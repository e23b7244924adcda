"""Readers: whatever the user names becomes dialogues of utterances. Only a corpus's reader knows its layout."""
