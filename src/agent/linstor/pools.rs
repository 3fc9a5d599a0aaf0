//! The calls that keep a node's storage pools.

use super::{
    ledger,
    model::{Call, Disk, Pool},
    setup::{Satellite, Storage},
};
use crate::api::condition::{Fault, Reason};

const BACKING: &str = "StorDriver/StorPoolName";

pub fn find<'a>(live: &'a [Pool], wanted: &Storage) -> Option<&'a Pool> {
    live.iter().find(|it| is_named(it, wanted))
}

/// `empty` are the node's empty disks. The listed ones are initialised only if each is among them.
/// Otherwise they may hold the pool already, and LINSTOR refuses it if they do not.
pub fn make(wanted: &Storage, owner: &str, empty: &[Disk]) -> Result<Vec<Call>, Fault> {
    let Storage { name, provider, backing, devices, .. } = wanted;
    let mut props = ledger::first(&ledger::owned(wanted.properties.clone(), owner))?;
    props.insert(BACKING.into(), backing.clone());
    let pool = Pool {
        storage_pool_name: name.clone(),
        provider_kind: *provider,
        props,
        reports: Vec::new(),
    };
    let is_blank = !devices.is_empty() && in_use(wanted, empty).is_none();
    let initialise =
        is_blank.then(|| Call::Initialise(*provider, backing.clone(), devices.clone()));
    Ok(initialise.into_iter().chain([Call::AddPool(pool)]).collect())
}

/// The first of its devices that is not among the `empty` ones.
pub fn in_use<'a>(wanted: &'a Storage, empty: &[Disk]) -> Option<&'a String> {
    wanted.devices.iter().find(|it| empty.iter().all(|disk| disk.device != **it))
}

/// A pool that someone else has made is used as it is.
pub fn keep(wanted: &Storage, owner: &str, live: &Pool) -> Result<Option<Call>, Fault> {
    if live.provider_kind != wanted.provider
        || live.props.get(BACKING).is_some_and(|it| *it != wanted.backing)
    {
        return Err(Fault::new(
            Reason::Immutable,
            "its type and its backing cannot change: give the new one another name",
        ));
    }
    if ledger::owner(&live.props) != Some(owner) {
        return Ok(None);
    }
    let edit = ledger::edit(&live.props, &ledger::owned(wanted.properties.clone(), owner))?;
    Ok(edit.map(|it| Call::EditPool(wanted.name.clone(), it)))
}

/// The agent's own pools that are no longer wanted.
pub fn unwanted<'a>(node: &Satellite, owner: &str, live: &'a [Pool]) -> Vec<&'a Pool> {
    let is_wanted = |pool: &Pool| node.pools.iter().any(|it| is_named(pool, it));
    live.iter().filter(|it| ledger::owner(&it.props) == Some(owner) && !is_wanted(it)).collect()
}

/// Two pools on one backing would each count its space as their own.
pub fn ensure_free(wanted: &Storage, lingering: &[&Pool]) -> Result<(), Fault> {
    match lingering.iter().find(|it| it.props.get(BACKING) == Some(&wanted.backing)) {
        Some(Pool { storage_pool_name: name, .. }) => Err(Fault::new(
            Reason::Conflict,
            format!("the pool {name} has its backing, and cannot be deleted yet"),
        )),
        None => Ok(()),
    }
}

fn is_named(pool: &Pool, wanted: &Storage) -> bool {
    pool.storage_pool_name.eq_ignore_ascii_case(&wanted.name)
}
