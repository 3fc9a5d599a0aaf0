//! When a server may be asked next.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::Failure;
use crate::effects::reach::Server;

const GAP: Duration = Duration::from_secs(1);
/// How long a lookup waits for its turn.
const PATIENCE: Duration = Duration::from_secs(20);
/// For a server that says "too many" and not for how long.
pub const USUAL_REST: Duration = Duration::from_mins(5);
const MAX_REST: Duration = Duration::from_hours(24);

/// Holds only the servers that may not be asked now.
#[derive(Default)]
pub struct Pace(Mutex<HashMap<Server, Hold>>);

#[derive(Clone, Copy)]
struct Hold {
    until: Instant,
    /// The server asked for it, so that a lookup fails and does not wait.
    is_rest: bool,
}

impl Pace {
    pub async fn turn(&self, server: &Server) -> Result<(), Failure> {
        let limit = Instant::now() + PATIENCE;
        while let Some(hold) = self.take(server) {
            if hold.is_rest {
                return Err(resting(hold.until));
            }
            if hold.until > limit {
                return Err(Failure::new("too many lookups are waiting for it").after(PATIENCE));
            }
            sleep_until(hold.until).await;
        }
        Ok(())
    }

    /// Leaves `server` alone for every domain.
    pub fn rest(&self, server: &Server, wait: Duration) -> Failure {
        let until = Instant::now() + wait.clamp(GAP, MAX_REST);
        let mut holds = self.0.lock();
        let until = holds.get(server).map_or(until, |hold| hold.until.max(until));
        holds.insert(server.clone(), Hold { until, is_rest: true });
        resting(until)
    }

    /// Takes the turn, or gives what is in the way.
    fn take(&self, server: &Server) -> Option<Hold> {
        let (mut holds, now) = (self.0.lock(), Instant::now());
        holds.retain(|_, hold| hold.until > now);
        let hold = holds.get(server).copied();
        if hold.is_none() {
            holds.insert(server.clone(), Hold { until: now + GAP, is_rest: false });
        }
        hold
    }
}

fn resting(until: Instant) -> Failure {
    let seconds = until.duration_since(Instant::now()).as_millis().div_ceil(1000);
    let wait = seconds.try_into().map_or(MAX_REST, Duration::from_secs);
    Failure::new("it has asked the hub to wait").after(wait)
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    fn server(host: &str) -> Server {
        Server::parse(host, 43).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_is_asked_once_a_second_and_its_queue_has_an_end() {
        let (pace, start) = (Pace::default(), Instant::now());
        let turn = async |host| pace.turn(&server(host)).await.map(|()| start.elapsed().as_secs());
        let (turns, other) = tokio::join!(join_all(["a.test"; 30].map(turn)), turn("b.test"));
        let mut seconds: Vec<_> = turns.into_iter().flatten().collect();
        seconds.sort_unstable();
        assert_eq!((seconds, other), ((0..=20).collect(), Ok(0)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_rest_is_bounded_and_not_cut_short() {
        let (pace, server) = (Pace::default(), server("a.test"));
        assert_eq!(pace.rest(&server, Duration::MAX).retry_after, Some(MAX_REST));
        pace.rest(&server, Duration::ZERO);
        tokio::time::advance(Duration::from_hours(23)).await;
        let failure = pace.turn(&server).await.unwrap_err();
        assert_eq!(failure.retry_after, Some(Duration::from_hours(1)));
        tokio::time::advance(Duration::from_hours(1)).await;
        assert_eq!(pace.turn(&server).await, Ok(()));
    }
}
