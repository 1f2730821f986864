//! What a shell remembers between commands, and how a command's changes are merged into it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

/// The limit on everything that a shell remembers.
pub const MAX_STATE_BYTES: usize = 4 << 20;
/// Room for two reports of the largest state, with its quoting.
pub const MAX_REPLY_BYTES: usize = 4 * MAX_STATE_BYTES;

pub type Bytes = Arc<[u8]>;

/// What a definition defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Umask,
    /// What `pushd` has saved.
    Stack,
    /// The statement that declares a variable, unless exporting it says all. It is empty for a
    /// variable that has been unset, since a new shell may have one of that name.
    Variable,
    Function,
    /// The statement that exports a function of bash's, or makes it read-only.
    FunctionAttributes,
    /// The file that defined a function of bash's, which the function sees in `BASH_SOURCE`.
    FunctionSource,
    Option,
    Alias,
    GlobalAlias,
    SuffixAlias,
}

impl Kind {
    #[rustfmt::skip]
    pub const ALL: [Self; 10] = [
        Self::Umask, Self::Stack, Self::Variable, Self::Function, Self::FunctionAttributes,
        Self::FunctionSource, Self::Option, Self::Alias, Self::GlobalAlias, Self::SuffixAlias,
    ];

    pub fn is_of_a_function(self) -> bool {
        matches!(self, Self::Function | Self::FunctionAttributes | Self::FunctionSource)
    }

    pub fn is_alias(self) -> bool {
        matches!(self, Self::Alias | Self::GlobalAlias | Self::SuffixAlias)
    }

    /// How a warning names a definition of this kind.
    pub fn describe(self, name: &[u8]) -> String {
        let noun = match self {
            Self::Umask => return "the umask".into(),
            Self::Stack => return "the folder stack".into(),
            Self::Variable => "variable",
            Self::Function | Self::FunctionAttributes | Self::FunctionSource => "function",
            Self::Option => "option",
            Self::Alias | Self::GlobalAlias | Self::SuffixAlias => "alias",
        };
        format!("the {noun} {}", String::from_utf8_lossy(name))
    }
}

pub type Key = (Kind, Vec<u8>);

/// Everything but the cwd and the environment, in the shell's own syntax.
pub type Definitions = BTreeMap<Key, Bytes>;

/// A shell's state at one moment, as it reported it.
#[derive(Debug, Default, PartialEq)]
pub struct Snapshot {
    /// `None` if the shell could not tell.
    pub cwd: Option<PathBuf>,
    pub exports: BTreeMap<String, Bytes>,
    pub definitions: Definitions,
    /// Whether the functions were reported.
    pub has_functions: bool,
    /// Variables that may belong to a function in which the shell exited.
    pub locals: BTreeSet<Vec<u8>>,
}

/// What one command changed. `None` is a removal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub cwd: Option<PathBuf>,
    pub exports: BTreeMap<String, Option<Bytes>>,
    pub definitions: BTreeMap<Key, Option<Bytes>>,
}

impl Changes {
    pub fn between(before: &Snapshot, after: &Snapshot) -> Self {
        let mut exports = differences(&before.exports, &after.exports);
        exports.retain(|name, _| !after.locals.contains(name.as_bytes()));
        let mut definitions = differences(&before.definitions, &after.definitions);
        definitions
            .retain(|(kind, name), _| *kind != Kind::Variable || !after.locals.contains(name));
        for ((kind, name), text) in &mut definitions {
            let is_exported =
                || str::from_utf8(name).is_ok_and(|it| after.exports.contains_key(it));
            if *kind == Kind::Variable && text.is_none() && !is_exported() {
                *text = Some(Bytes::default());
            }
        }
        let cwd = after.cwd.clone().filter(|_| after.cwd != before.cwd);
        // zsh starts with the cwd in it, so the first move leaves it as it was.
        if let Some(previous) = after.exports.get("OLDPWD").filter(|_| cwd.is_some()) {
            exports.insert("OLDPWD".into(), Some(previous.clone()));
        }
        Self { cwd, exports, definitions }
    }

    /// Leaves out the changes to these variables.
    pub fn ignore_variables(&mut self, is_ignored: impl Fn(&[u8]) -> bool) {
        self.exports.retain(|name, _| !is_ignored(name.as_bytes()));
        self.definitions.retain(|(kind, name), _| *kind != Kind::Variable || !is_ignored(name));
    }
}

fn differences<K: Ord + Clone, V: Clone + Eq>(
    before: &BTreeMap<K, V>,
    after: &BTreeMap<K, V>,
) -> BTreeMap<K, Option<V>> {
    let removed = before.keys().filter(|key| !after.contains_key(key)).map(|key| (key, None));
    let set = after.iter().filter(|&(key, value)| before.get(key) != Some(value));
    let changed = removed.chain(set.map(|(key, value)| (key, Some(value))));
    changed.map(|(key, value)| (key.clone(), value.cloned())).collect()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub cwd: PathBuf,
    /// What commands have exported, or with `None` removed from the environment.
    pub exports: BTreeMap<String, Option<Bytes>>,
    pub definitions: Definitions,
}

impl State {
    /// The state after these changes, or `None` if it would pass the limit. Only what a command
    /// changed is touched, so commands that ran at the same time do not undo each other.
    pub fn with(&self, changes: Changes) -> Option<Self> {
        let mut next = self.clone();
        next.cwd = changes.cwd.unwrap_or(next.cwd);
        // Removals first: on Windows, a name may come back in another case.
        let (set, removed): (Vec<_>, Vec<_>) =
            changes.exports.into_iter().partition(|it| it.1.is_some());
        for (name, value) in removed.into_iter().chain(set) {
            if cfg!(windows) {
                next.exports.retain(|known, _| !known.eq_ignore_ascii_case(&name));
            }
            let unset = (Kind::Variable, name.clone().into_bytes());
            if value.is_some() && next.definitions.get(&unset).is_some_and(|it| it.is_empty()) {
                next.definitions.remove(&unset);
            }
            next.exports.insert(name, value);
        }
        for (key, value) in changes.definitions {
            match value {
                Some(value) => next.definitions.insert(key, value),
                None => next.definitions.remove(&key),
            };
        }
        (next.bytes() <= MAX_STATE_BYTES).then_some(next)
    }

    /// The variables and definitions in which it differs from `earlier`, apart from those that
    /// only say where the shell has been.
    pub fn changed_since(&self, earlier: &Self) -> BTreeSet<Key> {
        let exports = differences(&earlier.exports, &self.exports).into_keys();
        let exports = exports.map(|name| (Kind::Variable, name.into_bytes()));
        let all = differences(&earlier.definitions, &self.definitions).into_keys().chain(exports);
        all.filter(|(kind, name)| *kind != Kind::Stack && name != b"OLDPWD").collect()
    }

    /// The state with these variables and definitions as `earlier` has them.
    pub fn reverting<'a>(&self, keys: impl IntoIterator<Item = &'a Key>, earlier: &Self) -> Self {
        fn copy<K: Ord, V: Clone>(key: K, from: &BTreeMap<K, V>, to: &mut BTreeMap<K, V>) {
            match from.get(&key) {
                Some(value) => to.insert(key, value.clone()),
                None => to.remove(&key),
            };
        }
        let mut next = self.clone();
        for key in keys {
            if let (Kind::Variable, Ok(name)) = (key.0, str::from_utf8(&key.1)) {
                copy(name.to_owned(), &earlier.exports, &mut next.exports);
            }
            copy(key.clone(), &earlier.definitions, &mut next.definitions);
        }
        next
    }

    pub fn definition(&self, kind: Kind, name: &[u8]) -> Option<&[u8]> {
        self.definitions.get(&(kind, name.to_vec())).map(|text| &**text)
    }

    /// The name and the text of each definition of one kind.
    pub fn definitions_of(&self, kind: Kind) -> impl Iterator<Item = (&[u8], &[u8])> {
        let from_kind = self.definitions.range((kind, Vec::new())..);
        let of_kind = from_kind.take_while(move |((found, _), _)| *found == kind);
        of_kind.map(|((_, name), text)| (&**name, &**text))
    }

    /// The exports as a launch takes them, which is only as UTF-8.
    pub fn exports_as_text(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let text = |value: &Bytes| String::from_utf8_lossy(value).into_owned();
        self.exports.iter().map(move |(name, value)| (name.clone(), value.as_ref().map(text)))
    }

    fn bytes(&self) -> usize {
        let exports = (self.exports.iter())
            .map(|(name, value)| name.len() + value.as_ref().map_or(0, |it| it.len()));
        let definitions = self.definitions.iter().map(|((_, name), text)| name.len() + text.len());
        exports.chain(definitions).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(cwd: &str, exports: &[(&str, &str)]) -> Snapshot {
        let exports = exports.iter().map(|&(name, value)| (name.into(), value.as_bytes().into()));
        Snapshot { cwd: Some(cwd.into()), exports: exports.collect(), ..Snapshot::default() }
    }

    #[test]
    fn a_slow_command_does_not_undo_a_quick_one() {
        let start = snapshot("/a", &[("KEPT", "1"), ("GONE", "1")]);
        let state = State { cwd: "/a".into(), ..State::default() };
        let quick = Changes::between(&start, &snapshot("/b", &[("KEPT", "1"), ("QUICK", "1")]));
        let slow = snapshot("/a", &[("KEPT", "1"), ("GONE", "1"), ("SLOW", "1")]);

        let state = state.with(quick).unwrap().with(Changes::between(&start, &slow)).unwrap();
        assert_eq!(state.cwd, PathBuf::from("/b"));
        let exports: Vec<_> =
            state.exports.iter().map(|(name, it)| (&**name, it.is_some())).collect();
        assert_eq!(exports, [("GONE", false), ("QUICK", true), ("SLOW", true)]);
    }

    #[test]
    fn a_local_neither_sets_nor_removes_a_variable() {
        let mut after = snapshot("/", &[("A", "local")]);
        after.locals = [b"A".into(), b"B".into()].into();
        assert_eq!(Changes::between(&snapshot("/", &[("B", "1")]), &after), Changes::default());
    }

    #[test]
    fn the_limit_covers_exports_and_definitions_together() {
        let half = || Some(Bytes::from(vec![1; MAX_STATE_BYTES / 2 - 1]));
        let defining = |name: &str| Changes {
            definitions: [((Kind::Function, name.into()), half())].into(),
            ..Changes::default()
        };
        let state = State { exports: [("A".into(), half())].into(), ..State::default() };
        assert!(state.with(defining("f")).is_some());
        assert!(state.with(defining("ff")).is_none());
    }
}
