//! Where the programs and other projects' files are.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Context, Result, ensure};

/// The root of this repository.
#[must_use]
pub fn checkout() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// A program that `hack/tools` has installed, such as `kubectl`.
pub fn program(name: &str) -> Result<PathBuf> {
    program_of("kubernetes", name)
}

/// `helm` or `lua`, as `hack/tools` has installed it.
pub fn packaging(name: &str) -> Result<PathBuf> {
    program_of("packaging", name)
}

/// Prometheus's `promtool`. `None` means what it does for [`shared_file`].
pub fn promtool() -> Result<Option<PathBuf>> {
    optional("promtool", "promtool")
}

/// A program of a set that `hack/tools` may be unable to get.
pub(crate) fn optional(set: &str, name: &str) -> Result<Option<PathBuf>> {
    match program_of(set, name) {
        Ok(path) => Ok(Some(path)),
        Err(error) => skip(&error.to_string()).map(|()| None),
    }
}

/// A program from one of the sets of `hack/tools`.
pub(crate) fn program_of(set: &str, name: &str) -> Result<PathBuf> {
    let set = cache()?.join(set);
    let path = set.join("bin").join(name);
    ensure!(
        set.join(".installed").exists() && path.exists(),
        "{} is not installed; run hack/tools",
        path.display()
    );
    Ok(path)
}

/// The text of a file under `$WEIR_SHARED`, or under `../shared` of the checkout.
///
/// `None` means that the file is absent: the calling test has been listed as skipped, and should
/// return. Under `CI=true` that is an error.
pub fn shared_file(relative: &str) -> Result<Option<String>> {
    read_shared(relative, |path| fs::read_to_string(path))
}

/// A file of other projects' CRDs: the one that `hack/tools` has fetched, or else the shared one.
pub(crate) fn crd_file(relative: &str) -> Result<Option<String>> {
    let set = cache()?.join("crds");
    if set.join(".installed").exists() {
        return Ok(Some(fs::read_to_string(set.join(relative))?));
    }
    shared_file(&format!("crds/{relative}"))
}

/// The YAML files in a shared folder and below it, sorted, each as [`shared_file`] names it.
/// `None` means the same.
pub fn shared_manifests(relative: &str) -> Result<Option<Vec<String>>> {
    read_shared(relative, |path| manifests_in(path, relative))
}

fn manifests_in(folder: &Path, prefix: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), format!("{prefix}/{}", entry.file_name().display()));
        if path.is_dir() {
            names.extend(manifests_in(&path, &name)?);
        } else if path.extension().is_some_and(|it| it == "yaml") {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

fn read_shared<T>(relative: &str, read: impl Fn(&Path) -> io::Result<T>) -> Result<Option<T>> {
    let root = path_from("WEIR_SHARED").unwrap_or_else(|| checkout().join("../shared"));
    let path = root.join(relative);
    match read(&path) {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            skip(&format!(
                "{} is missing; set WEIR_SHARED to the folder that holds {relative}",
                path.display()
            ))?;
            Ok(None)
        }
        Err(error) => Err(error).with_context(|| format!("reading {}", path.display())),
    }
}

/// `$WEIR_BIN`, or else the `weir` that was built with the same profile as the caller.
///
/// # Errors
///
/// If it has not been built.
pub fn weir() -> Result<PathBuf> {
    let path = if let Some(path) = path_from("WEIR_BIN") {
        path
    } else {
        // Cargo puts binaries in target/PROFILE, and tests in target/PROFILE/deps.
        let mut folder = env::current_exe()?;
        folder.pop();
        if folder.ends_with("deps") {
            folder.pop();
        }
        folder.join("weir")
    };
    ensure!(
        path.exists(),
        "{} does not exist; run `cargo build --workspace` or set WEIR_BIN",
        path.display()
    );
    Ok(path)
}

/// The same folder that `hack/tools` chooses.
fn cache() -> Result<PathBuf> {
    if let Some(path) = path_from("WEIR_TOOLS") {
        return Ok(checkout().join(path));
    }
    let caches = path_from("XDG_CACHE_HOME")
        .or_else(|| Some(path_from("HOME")?.join(".cache")))
        .context("none of WEIR_TOOLS, XDG_CACHE_HOME and HOME is set")?;
    Ok(caches.join("weir/tools"))
}

fn path_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Lists the calling test, or a part of the demo, as skipped. Under `CI=true` that is an error.
pub fn skip(reason: &str) -> Result<()> {
    ensure!(
        !env::var("CI").is_ok_and(|value| value == "true"),
        "{reason} (no test is skipped under CI=true)"
    );
    let thread = thread::current();
    let what = thread.name().filter(|it| *it != "main").unwrap_or("a part");
    let line = format!("SKIPPED {what}: {reason}\n");
    // The test runner captures `eprintln!`, but not the stream itself.
    Ok(io::stderr().write_all(line.as_bytes())?)
}
