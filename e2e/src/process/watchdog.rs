//! Cleans up after this process, even after SIGKILL and even what a `static` holds.
//!
//! Every child joins one process group, and every file goes under one folder. The group's leader
//! reads a pipe that only this process can write to. The kernel closes that pipe when this process
//! ends; the leader then kills its group, and its own end wakes a second shell that removes the
//! folder. A child joins the group before it lets go of the pipe, so none can slip through.

use std::{
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use anyhow::{Result, anyhow};

const KILL_GROUP: &str = "read -r _; kill -s KILL 0";
/// A dying server may still add a file while the folder is being emptied.
const REMOVE_FOLDER: &str = r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;

static WATCHDOG: LazyLock<io::Result<Watchdog>> = LazyLock::new(Watchdog::start);

pub(super) struct Watchdog {
    leader: Child,
    _sweeper: Child,
    folder: PathBuf,
}

impl Watchdog {
    pub(super) fn get() -> Result<&'static Self> {
        WATCHDOG.as_ref().map_err(|error| anyhow!("starting the watchdog: {error}"))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn adopt(&self, command: &mut Command) {
        command.process_group(self.leader.id().cast_signed());
    }

    fn start() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("weir-").tempdir()?;
        let (leader_gone, leader_alive) = io::pipe()?;
        let leader = shell(KILL_GROUP).stdin(Stdio::piped()).stdout(leader_alive).spawn()?;
        let sweeper = shell(REMOVE_FOLDER)
            .arg(folder.path())
            .stdin(leader_gone)
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self { leader, _sweeper: sweeper, folder: folder.keep() })
    }
}

/// A shell in a process group of its own, which Ctrl-C does not reach.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", &format!("trap '' HUP INT TERM; {script}")])
        .stderr(Stdio::null())
        .process_group(0);
    command
}
