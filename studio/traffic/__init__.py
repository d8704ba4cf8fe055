"""Reading what users wrote, from exports, transcripts and stored conversations. Start at `reader.read_messages`."""
