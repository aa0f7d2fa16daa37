//! A run's entries, their fold into state and events, and what the run is owed.
