//! Slows the repairs of a copy that something on the edge keeps changing.

use std::time::{Duration, Instant};

/// This many repairs within the window make a contest. It ends after a window without one.
const REPAIRS: u32 = 5;
const WINDOW: Duration = Duration::from_mins(1);

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug)]
pub(super) struct Contest {
    repairs: u32,
    first: Instant,
    last: Instant,
}

impl Contest {
    /// `old` with one more repair.
    pub fn after(old: Option<Self>, now: Instant) -> Self {
        match old.filter(|old| !old.is_over(now)) {
            Some(old) => Self { repairs: old.repairs + 1, last: now, ..old },
            None => Self { repairs: 1, first: now, last: now },
        }
    }

    /// How long the next repair must wait.
    pub fn wait(&self, now: Instant) -> Duration {
        (self.last + self.pause()).saturating_duration_since(now)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        let from = if self.repairs < REPAIRS { self.first } else { self.last + self.pause() };
        now > from + WINDOW
    }

    fn pause(&self) -> Duration {
        let doublings = self.repairs.checked_sub(REPAIRS).map(|beyond| beyond.min(16));
        doublings
            .map_or(Duration::ZERO, |doublings| LONGEST_PAUSE.min(FIRST_PAUSE * (1 << doublings)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits after each of ten repairs, each `gap` after it was allowed.
    fn waits(gap: Duration) -> Vec<u64> {
        let (mut contest, mut now) = (None, Instant::now());
        let repair = |_| {
            let next = Contest::after(contest, now);
            let wait = contest.insert(next).wait(now);
            now += wait + gap;
            wait.as_secs()
        };
        (0..10).map(repair).collect()
    }

    #[test]
    fn a_fight_slows_down_and_an_occasional_edit_does_not() {
        assert_eq!(waits(Duration::from_secs(1)), [0, 0, 0, 0, 5, 10, 20, 40, 80, 160]);
        assert_eq!(waits(Duration::from_secs(30)), [0; 10]);
    }
}
