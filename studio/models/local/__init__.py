"""The embedded model: its files, its llama.cpp server and tool calling."""
