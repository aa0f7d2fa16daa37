//! The rules that a definition must meet on its own, before the team is consulted.
