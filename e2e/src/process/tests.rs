use std::env;

use anyhow::bail;

use super::*;

fn shell(script: &str, folder: &TempDir) -> Result<Process> {
    let log = folder.path().join("log");
    Process::spawn(Command::new("sh").args(["-c", script]), &log)
}

#[tokio::test]
async fn a_failed_start_shows_the_log() -> Result<()> {
    let folder = scratch_dir("test")?;
    let process = shell("echo no such flag >&2; exit 3", &folder)?;
    let outcome: Result<()> = process.until("never", || async { bail!("not yet") }).await;
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains("exit status: 3"), "{message}");
    assert!(message.contains("no such flag"), "{message}");
    Ok(())
}

#[tokio::test]
async fn a_busy_process_shows_its_cost_and_ends_on_sigterm() -> Result<()> {
    let folder = scratch_dir("test")?;
    let process = shell("trap 'exit 7' TERM; while :; do :; done", &folder)?;
    let busy = || async {
        ensure!(process.cpu_time()? >= Duration::from_millis(50));
        Ok(())
    };
    process.until("it has worked", busy).await?;
    assert!((100_000..100_000_000).contains(&process.peak_rss()?));
    process.terminate()?;
    assert_eq!(process.wait().await?.code(), Some(7));
    Ok(())
}

/// The test runs its own binary again, as the parent that is killed.
#[tokio::test]
async fn nothing_outlives_a_killed_parent() -> Result<()> {
    const AS_PARENT: &str = "TESTBED_AS_PARENT";
    let folder = scratch_dir("test")?;
    if env::var_os(AS_PARENT).is_some() {
        let child = shell("exec sleep 600", &folder)?;
        let pid = child.child.lock().id();
        println!("\nholding {pid} {}", Watchdog::get()?.folder().display());
        return std::future::pending().await;
    }

    let mut command = Command::new(env::current_exe()?);
    command.args(["--nocapture", "nothing_outlives_a_killed_parent"]).env(AS_PARENT, "1");
    let parent = Process::spawn(&mut command, &folder.path().join("log"))?;
    let report = || async {
        let log = parent.log();
        let (_, rest) = log.split_once("holding ").context("no report")?;
        let (line, _) = rest.split_once('\n').context("half a report")?;
        let (pid, files) = line.split_once(' ').context("a bad report")?;
        Ok((pid.to_owned(), PathBuf::from(files)))
    };
    let (pid, files) = parent.until("the parent has a child", report).await?;
    // Unlike the rest of its folder in /proc, this link goes even if nobody reaps the orphan.
    let program = PathBuf::from(format!("/proc/{pid}/exe"));
    assert!(program.exists() && files.exists());

    parent.kill()?;
    eventually("the child and the files are gone", || async {
        ensure!(!program.exists() && !files.exists());
        Ok(())
    })
    .await
}
