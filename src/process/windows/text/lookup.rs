//! Where a program may be, given its name, PATH and PATHEXT.

/// What `CreateProcess` or cmd.exe can run. PATHEXT's others need a file association.
const RUNNABLE: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// The paths to try, in order. A relative one is relative to the command's cwd.
///
/// Unlike cmd.exe, this does not look in the cwd for a bare name, so a `git.cmd` in a cloned
/// repository cannot stand in for git.
pub fn candidates<'a>(
    name: &'a str,
    search_path: &'a str,
    path_ext: Option<&'a str>,
) -> impl Iterator<Item = String> {
    let is_bare = !name.contains(['\\', '/', ':']);
    let folders = if is_bare { folders(search_path) } else { vec![String::new()] };
    let endings = endings(name, path_ext);
    folders.into_iter().flat_map(move |folder| {
        endings.iter().map(|ending| [&folder, name, ending].concat()).collect::<Vec<_>>()
    })
}

/// In lower case, and without the dots and spaces that Windows ignores at the end.
pub fn file_name(path: &str) -> String {
    let name = path.rsplit(['\\', '/']).next().unwrap_or(path);
    name.trim_end_matches(['.', ' ']).to_ascii_lowercase()
}

/// Each ends with a separator. Quotes let an entry hold a semicolon.
fn folders(search_path: &str) -> Vec<String> {
    let mut is_quoted = false;
    let entries = search_path.split(|character| {
        is_quoted ^= character == '"';
        character == ';' && !is_quoted
    });
    let entries = entries.map(|entry| entry.replace('"', "")).filter(|entry| !entry.is_empty());
    entries.map(|entry| [entry.trim_end_matches(['\\', '/']), r"\"].concat()).collect()
}

fn endings(name: &str, path_ext: Option<&str>) -> Vec<&'static str> {
    let name = file_name(name);
    if RUNNABLE.iter().any(|extension| name.ends_with(extension)) {
        return vec![""];
    }
    let runnable = |listed: &str| RUNNABLE.into_iter().find(|it| it.eq_ignore_ascii_case(listed));
    let mut endings: Vec<_> = path_ext.unwrap_or("").split(';').filter_map(runnable).collect();
    if endings.is_empty() {
        endings.extend(RUNNABLE);
    }
    // A file without an extension is a script for Git Bash, such as the `npm` beside `npm.cmd`.
    endings.extend(name.contains('.').then_some(""));
    endings
}

#[cfg(test)]
#[path = "lookup_tests.rs"]
mod tests;
