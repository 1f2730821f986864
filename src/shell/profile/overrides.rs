//! Takes out of a profile whatever changes what a standard command does. A model cannot see that
//! `cp` asks first, or that `cd` jumps to another project.

use std::path::Path;

use crate::shell::model::names::{Names, OTHER_BUILTINS, SIMPLE_BUILTINS};
use crate::shell::model::state::{Changes, Kind};

/// Where a system keeps its own programs.
const STANDARD_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin:/run/current-system/sw/bin";

/// Programs that work only through a function of their name, and those that nvm is loaded for.
const NEED_THEIR_FUNCTION: Names = Names(
    "asdf conda corepack goenv jenv mamba micromamba mise ml module node nodenv npm npx plenv pnpm \
     pyenv rbenv spack yarn",
);

/// Variables that change how the shell finds folders, files or programs, or splits words.
const VARIABLES: Names =
    Names("CDPATH cdpath EXECIGNORE GLOBIGNORE GLOBSORT GREP_OPTIONS IFS NULLCMD POSIXLY_CORRECT");

/// `path` is where commands look for programs. Blocks.
pub fn remove(changes: &mut Changes, path: &str) {
    changes.ignore_variables(|name| VARIABLES.contains(name));
    changes.definitions.retain(|(kind, name), _| match kind {
        Kind::Umask | Kind::Variable => true,
        Kind::Alias => !is_builtin(name) && !is_program(name, path),
        Kind::Function | Kind::FunctionAttributes | Kind::FunctionSource => {
            let is_standard = is_builtin(name) || is_program(name, STANDARD_PATH);
            !is_standard || NEED_THEIR_FUNCTION.contains(name)
        }
        // It only adds syntax, which the profile's functions may use.
        Kind::Option => name == b"extglob",
        Kind::Stack | Kind::GlobalAlias | Kind::SuffixAlias => false,
    });
}

fn is_builtin(name: &[u8]) -> bool {
    SIMPLE_BUILTINS.contains(name) || OTHER_BUILTINS.contains(name)
}

fn is_program(name: &[u8], path: &str) -> bool {
    let name = String::from_utf8_lossy(name);
    path.split(':').any(|folder| Path::new(folder).join(&*name).is_file())
}
