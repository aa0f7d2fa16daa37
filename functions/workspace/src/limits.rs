//! What one call may use.

use std::time::Duration;

use oa_domain::limits::MIB;

/// For the whole process.
pub const MEMORY: usize = 1280 * MIB;
/// The shell recurses over a command's syntax, and a PDF's reader over its objects.
pub const STACK: usize = 64 * MIB;
/// For each of standard output and standard error, as the model gets them.
pub const OUTPUT: usize = 4 * MIB;
/// For what one program pipes or redirects.
pub const PIPED: usize = 64 * MIB;
pub const PYTHON_MEMORY: usize = 512 * MIB;
pub const CONVERSION: Duration = Duration::from_secs(60);
pub const DECODED_IMAGE: usize = 512 * MIB;
