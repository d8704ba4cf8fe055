"""The Inbox screen: real messages, what the skills make of them, and labelling them."""
