//! What can go wrong with a call, and the rules that say when it does.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use anyhow::{Result, ensure};
use http::StatusCode;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Call;
use crate::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with a `Status` of this code, in place of the server.
    Refuse(StatusCode),
    /// Answers 429 with this `Retry-After`.
    Throttle(&'static str),
    /// Answers 404 in plain text, as a load balancer does that has lost its route.
    NoRoute,
    /// Answers 200 with a line that never ends.
    Endless,
    /// Breaks the request off before the server has it.
    LoseRequest,
    /// Breaks the request off once the server has carried it out.
    LoseReply,
    /// Holds the request back until the fault is lifted.
    Hold,
    /// Has the server answer a list in pages of one object.
    ShortPages,
    /// Leaves out the events of a watch, also of one that is open already.
    DropEvents,
    /// Replaces the first text by the second in replies, and in the events of open watches.
    Garble(&'static str, &'static str),
}

type Chooser = Box<dyn FnMut(&Call) -> bool + Send>;

#[derive(Default)]
pub(super) struct Rules(Mutex<Vec<(Arc<Rule>, Chooser)>>);

pub(super) struct Rule {
    pub(super) fault: Fault,
    pub(super) lifted: CancellationToken,
    hits: AtomicUsize,
}

impl Rules {
    pub(super) fn add(&self, fault: Fault, chooses: Chooser) -> Injection {
        let rule = Arc::new(Rule { fault, lifted: CancellationToken::new(), hits: 0.into() });
        let mut rules = self.0.lock();
        rules.retain(|(rule, _)| !rule.lifted.is_cancelled());
        rules.push((Arc::clone(&rule), chooses));
        Injection(rule)
    }

    pub(super) fn for_request(&self, call: &Call) -> Option<Arc<Rule>> {
        self.find(call, false)
    }

    /// For the body of a reply, or for one event of a watch.
    pub(super) fn for_content(&self, call: &Call) -> Option<Arc<Rule>> {
        self.find(call, true)
    }

    fn find(&self, call: &Call, of_content: bool) -> Option<Arc<Rule>> {
        self.0.lock().iter_mut().find_map(|(rule, chooses)| {
            let fits = matches!(rule.fault, Fault::DropEvents | Fault::Garble(..)) == of_content;
            (fits && !rule.lifted.is_cancelled() && chooses(call)).then(|| Arc::clone(rule))
        })
    }
}

impl Rule {
    pub(super) fn hit(&self) {
        self.hits.fetch_add(1, Ordering::SeqCst);
    }
}

/// A fault in force. Dropping it lifts the fault.
#[must_use]
pub struct Injection(Arc<Rule>);

impl Injection {
    /// How many calls or events it has struck. Bookmarks do not count.
    #[must_use]
    pub fn hits(&self) -> usize {
        self.0.hits.load(Ordering::SeqCst)
    }

    /// Waits until it has struck at least this often.
    pub async fn struck(&self, times: usize) -> Result<()> {
        eventually(&format!("{:?} strikes {times} times", self.0.fault), || async {
            ensure!(self.hits() >= times, "it has struck {} times", self.hits());
            Ok(())
        })
        .await
    }

    pub fn lift(self) {}
}

impl Drop for Injection {
    fn drop(&mut self) {
        self.0.lifted.cancel();
    }
}
