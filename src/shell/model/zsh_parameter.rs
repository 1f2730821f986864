//! Makes the statement that declares one of zsh's variables, from what `report.zsh` prints of it.

use super::words::quote;

/// `body` is the variable's type, a line end, and then a statement or an array's elements.
/// The result is empty if there is nothing to declare.
pub fn statement(name: &[u8], body: &[u8]) -> Option<Vec<u8>> {
    let (kind, rest) = body.split_at(memchr::memchr(b'\n', body)?);
    let (kind, rest) =
        (str::from_utf8(kind).ok()?, rest[1..].strip_suffix(b"\n").unwrap_or(&rest[1..]));
    let mut words = kind.split('-');
    let (shape, attributes) = (words.next()?, words.collect::<Vec<_>>());
    let flag_of = |attribute: &str| FLAGS.iter().find(|it| it.0 == attribute).map(|it| it.1);
    let typeset =
        |flags: &str| [b"builtin typeset -g", flags.as_bytes(), b" ", name, b"\n"].concat();

    let is_plain_array = matches!(shape, "array" | "association")
        && attributes.iter().all(|it| flag_of(it).is_some());
    let (mut statement, lacking) = if is_plain_array {
        let declaration = typeset(if shape == "array" { "a" } else { "A" });
        ([declaration, assignment(name, rest)].concat(), &FLAGS[..])
    } else if rest.is_empty() {
        // Its value is that of an exported scalar, or of the scalar that it is tied to.
        (Vec::new(), &FLAGS[if shape == "array" { 0 } else { 2 }..])
    } else {
        ([rest, b"\n"].concat(), &FLAGS[2..])
    };
    let flags: String =
        lacking.iter().filter(|it| attributes.contains(&it.0)).map(|it| it.1).collect();
    if !flags.is_empty() {
        statement.extend(typeset(&flags));
    }
    Some(statement)
}

/// Attributes and their flags. `typeset -p` prints the first two, and not always the others.
const FLAGS: [(&str, char); 5] =
    [("readonly", 'r'), ("export", 'x'), ("unique", 'U'), ("hide", 'h'), ("hideval", 'H')];

/// The elements, quoted and one on each line, go in as a single word, because the time that zsh
/// takes to parse a list of words grows with its square.
fn assignment(name: &[u8], elements: &[u8]) -> Vec<u8> {
    if elements.is_empty() {
        return [name, b"=()\n"].concat();
    }
    let split = b"=(\"${(@Q)${(@f)__taskwarden_lines}}\")\nbuiltin unset __taskwarden_lines\n";
    [b"__taskwarden_lines=", &*quote(elements), b"\n", name, split].concat()
}
