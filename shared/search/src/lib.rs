//! Searches a team's stored graph together with the changes not yet drained.
