//! How long to wait before trying again.

use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    /// Before jitter.
    pub longest: Duration,
}

impl Backoff {
    /// Doubles with each failure. `chance` adds up to a half, so that those who failed together do not return together.
    pub fn after(self, failures: u32, chance: u128) -> Duration {
        let pause = self.first.saturating_mul(1 << failures.saturating_sub(1).min(31)).min(self.longest);
        pause + pause * (chance % 1_001) as u32 / 2_000
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_its_longest_and_jitter_only_lengthens_it() {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
        assert_eq!(
            [1, 2, 5, 6, u32::MAX].map(|failures| backoff.after(failures, 0).as_secs()),
            [1, 2, 16, 30, 30]
        );
        assert_eq!(backoff.after(2, 1_000), Duration::from_secs(3));
    }
}
