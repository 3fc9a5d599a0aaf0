//! The writes to an `AddOnInstallation`.

use std::time::{Duration, Instant};

use super::{pass::Pass, plans, roster::Duty, sooner, status};
use crate::{
    api::{
        self, FINALIZER,
        addon::{
            AddOn,
            installation::{APPLIED, AddOnInstallation, AddOnInstallationSpec, InstallationStatus},
        },
        condition::{Reason, find, find_ready},
        id::{ClusterName, ObjectName},
        owner::Problem,
    },
    cluster::{ApiError, Client, discovery::Served},
    recipe::Draft,
    reconcile::{owner::Tally, records::Records},
    runtime::queue::Next,
};

/// Work that is done within this long does not show in the record.
const PATIENCE: Duration = Duration::from_secs(1);

impl Pass<'_> {
    fn records(&self) -> &Records<AddOnInstallation> {
        &self.addons.hub.addon_installations
    }

    pub(super) fn recorded(&self) -> InstallationStatus {
        self.records().get(&self.post.name()).and_then(|it| it.status.clone()).unwrap_or_default()
    }

    /// Sees that a post that is kept has a record, with the finalizer.
    pub(super) async fn open_record(&self) -> Result<(), ApiError> {
        let (Some(client), Duty::Keep(_)) = (self.addons.writer(), &self.assignment.duty) else {
            return Ok(());
        };
        match self.records().get(&self.post.name()) {
            Some(it) if api::is_held(&*it) || api::is_deleting(&*it) => Ok(()),
            Some(it) => self.records().hold(&client, &it, true).await,
            None => {
                let spec = AddOnInstallationSpec {
                    add_on: self.post.addon.to_string(),
                    cluster: self.post.target.to_string(),
                };
                let mut record = AddOnInstallation::new(&self.post.name(), spec);
                record.metadata.finalizers = Some(vec![FINALIZER.into()]);
                self.records().create(&client, &record).await.map(drop)
            }
        }
    }

    /// Notes all that `draft` may write. Returns whether the record has it.
    pub(super) async fn claim(&self, draft: &Draft) -> Result<bool, ApiError> {
        let record = self.records().get(&self.post.name());
        let old = record.as_ref().and_then(|it| it.status.clone()).unwrap_or_default();
        let ((stakes, contributions), mut status) = (plans::claims(draft), old.clone());
        status.footprint.extend(stakes);
        status.contributions.extend(contributions);
        match (self.addons.writer(), record) {
            _ if status == old => Ok(true),
            (Some(client), Some(record)) => {
                self.records().write_status(&client, &record, &status).await.map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// The add-on's status follows only what the record says, or is about to.
    pub(super) async fn report(
        &mut self,
        status: &InstallationStatus,
        tally: Tally,
    ) -> Result<(), ApiError> {
        let written = self.write(status).await;
        let is_void =
            self.assignment.duty == Duty::Remove && self.records().get(&self.post.name()).is_none();
        let (verdict, mut tallies) = status::summary(self.post, status, tally);
        tallies.retain(|_, _| !is_void);
        if let Err(error) = &written
            && !error.is_conflict()
        {
            let fault = error.fault();
            for it in tallies.values_mut() {
                it.note(Problem::of_cluster(&ClusterName::hub(), &fault));
            }
        }
        self.addons.conclude(self.post, self.assignment.stamp, Some((verdict, tallies)));
        written
    }

    async fn write(&mut self, status: &InstallationStatus) -> Result<(), ApiError> {
        let (Some(client), Some(record)) =
            (self.addons.writer(), self.records().get(&self.post.name()))
        else {
            return Ok(());
        };
        let reason = find_ready(&status.conditions).and_then(|it| Reason::parse(&it.reason));
        let is_over = match self.assignment.duty {
            Duty::Remove => status.footprint.is_empty() && status.contributions.is_empty(),
            // Someone has deleted it. Its successor will claim all that it has.
            _ => api::is_deleting(&*record) && is_applied(status),
        };
        if is_over {
            return self.close(&client).await;
        }
        let mut status = status.clone();
        for it in &mut status.conditions {
            it.observed_generation = record.metadata.generation;
        }
        if record.status.as_ref() == Some(&status) {
            self.tools.busy_since = None;
            return Ok(());
        }
        if matches!(reason, Some(Reason::Progressing | Reason::Deleting)) {
            let left = PATIENCE
                .saturating_sub(self.tools.busy_since.get_or_insert_with(Instant::now).elapsed());
            if !left.is_zero() {
                self.next = sooner(self.next, Next::After(left));
                return Ok(());
            }
        }
        self.tools.busy_since = None;
        self.records().write_status(&client, &record, &status).await
    }

    /// Lets go of a post, and leaves all that it has written.
    pub(super) async fn forget(&mut self) -> Result<(), ApiError> {
        self.addons.clear_desk(self.post);
        let Some(client) = self.addons.writer() else { return Ok(()) };
        // The watch on the add-ons may be behind that on their records.
        let is_orphan = !self.wiring.roster.entries.contains_key(&self.post.addon);
        let name = ObjectName::global(&self.post.addon);
        if is_orphan && client.find::<AddOn>(&Served::of::<AddOn>(), &name).await?.is_some() {
            return Ok(());
        }
        self.close(&client).await
    }

    async fn close(&self, client: &Client) -> Result<(), ApiError> {
        let (records, name) = (self.records(), self.post.name());
        if let Some(record) = records.get(&name).filter(|it| api::is_held(&**it)) {
            records.hold(client, &record, false).await?;
        }
        match records.get(&name).filter(|it| !api::is_deleting(&**it)) {
            Some(record) => records.delete(client, &record).await,
            None => Ok(()),
        }
    }
}

fn is_applied(status: &InstallationStatus) -> bool {
    find(&status.conditions, APPLIED).is_some_and(|it| it.status == "True")
}
