//! The live feed on AWS: expiring items that followers poll.
