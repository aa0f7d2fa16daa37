//! Starts runs from events and cron, and wakes runs that are overdue.
