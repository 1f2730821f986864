//! The folder in which a command starts.

use std::path::{Component, Path, PathBuf};
use std::{env, io};

use crate::error::{Code, Error, Result};

/// Makes the caller's `cwd` absolute. The host's own comes from the system, because Node's
/// `process.cwd()` is stale after a rename, and cannot hold a name that is not UTF-8.
pub fn resolve_cwd(given: Option<&Path>) -> Result<PathBuf> {
    absolute(given.unwrap_or(Path::new(".")))
        .map_err(|error| Error::io(Code::SpawnFailed, "The host's own cwd is unusable", &error))
}

/// In a relative path, `..` removes the name before it, as in Node's `path.resolve`.
fn absolute(path: &Path) -> io::Result<PathBuf> {
    if cfg!(windows) {
        let path = if path.is_absolute() { path.into() } else { std::path::absolute(path)? };
        return Ok(with_capital_drive(path));
    }
    if path.is_absolute() {
        return Ok(path.components().collect());
    }
    let mut resolved = env::current_dir()?;
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            name => resolved.push(name),
        }
    }
    Ok(resolved)
}

/// VS Code gives `c:`, with which Node loads a module twice, under two spellings.
fn with_capital_drive(path: PathBuf) -> PathBuf {
    match path.to_str().and_then(|text| text.split_at_checked(1)) {
        Some((drive, rest)) if rest.starts_with(':') => (drive.to_ascii_uppercase() + rest).into(),
        _ => path,
    }
}

pub fn is_hosts(cwd: &Path) -> bool {
    env::current_dir().is_ok_and(|hosts| hosts == cwd)
}

/// The value of PWD, if the path can be one. POSIX allows no `..` in it.
pub fn as_pwd(cwd: &Path) -> Option<&str> {
    cwd.to_str().filter(|_| cwd.components().all(|component| component != Component::ParentDir))
}
