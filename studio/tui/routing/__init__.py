"""Why a message went where it did, and how well the routing cases do."""
