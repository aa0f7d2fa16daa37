//! What the sandbox function is asked, and what it answers.
