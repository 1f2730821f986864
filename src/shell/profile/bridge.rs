//! Lets bash use a profile that was written for zsh.
//!
//! Each of its functions becomes a bash function of the same name, which runs the original in zsh and
//! takes back the variables that it exports and the folder that it ends in.

use crate::shell::model::state::{Definitions, Kind, State};
use crate::shell::model::words::{is_name, quote};

const BRIDGE: &str = "_in_profile_zsh";
const CALL: &str = include_str!("../scripts/bridge.zsh");

/// The definitions that stand in for those of `zsh`, whose program is `program`.
pub fn to_bash(zsh: &State, program: &str) -> Definitions {
    let mut script = Vec::new();
    for (name, statement) in zsh.definitions_of(Kind::Variable) {
        // The environment is the command's, and is newer than the profile's.
        let guard =
            if name == b"fpath" { Vec::new() } else { [b"(( ${+", name, b"} )) || "].concat() };
        script.extend([&guard, &b"builtin eval "[..], &quote(statement), b" 2>&-\n"].concat());
    }
    let mut definitions = Definitions::new();
    for (name, body) in zsh.definitions_of(Kind::Function) {
        script.extend(
            [b"name=", &*quote(name), b"; functions[$name]=", &quote(body), b"\n"].concat(),
        );
        let plain: Vec<u8> =
            name.iter().map(|&byte| if byte == b'-' { b'_' } else { byte }).collect();
        if is_name(&plain) && !name.starts_with(b"_") {
            let stub =
                [b"function ", name, b" { ", BRIDGE.as_bytes(), b" ", name, b" \"$@\"; }"].concat();
            definitions.insert((Kind::Function, name.into()), stub.into());
        }
    }
    if !definitions.is_empty() {
        script.extend(CALL.as_bytes());
        let opening =
            format!("function {BRIDGE} {{ builtin local _changes _status; {{ _changes=$(");
        let bridge = [
            opening.as_bytes(),
            &quote(program.as_bytes()),
            b" -f /dev/fd/5 \"$@\" 5< <(builtin printf %s ",
            &quote(&script),
            b") 6>&1 >&7 7>&-); _status=$?; } 7>&1; builtin eval \"$_changes\"; builtin return \"$_status\"; }",
        ];
        definitions.insert((Kind::Function, BRIDGE.into()), bridge.concat().into());
    }
    let aliases = zsh.definitions.iter().filter(|((kind, _), _)| *kind == Kind::Alias);
    definitions.extend(aliases.map(|(key, text)| (key.clone(), text.clone())));
    definitions
}
