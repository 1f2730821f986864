//! A process gets one line of text, and splits it by itself. These keep an argument in one piece.

/// For a program that splits its line as Microsoft's C runtime does, which most do.
pub fn for_program(argument: &str) -> String {
    // Programs built with MinGW or Cygwin also expand patterns that are not in quotes.
    let needs_quotes = |c: char| c.is_whitespace() || "\"'*?[{".contains(c);
    if argument.is_empty() || argument.contains(needs_quotes) {
        enclosed(argument, r#"\""#)
    } else {
        argument.to_owned()
    }
}

/// For a batch file, whose line cmd.exe reads first. Nothing can protect a line break.
///
/// Within quotes, cmd.exe acts only on `"` and `%`. It knows no `\"`, but `""` leaves it within
/// quotes, and is one quote to the program that the batch file runs.
pub fn for_batch(argument: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"+-./:@\_".contains(c);
    if !argument.is_empty() && argument.chars().all(is_plain) && !argument.ends_with('\\') {
        argument.to_owned()
    } else {
        without_variables(&enclosed(argument, r#""""#))
    }
}

/// There is no escape for `%` on a command line. So each is followed at once by a variable that
/// expands to nothing, a slice of the cwd, and no name can lie between two of them.
pub fn without_variables(text: &str) -> String {
    text.replace('%', "%%cd:~,%")
}

/// Backslashes are doubled where a quote follows, and are literal elsewhere.
fn enclosed(argument: &str, escaped_quote: &str) -> String {
    let pieces = argument.split('"').map(|piece| {
        let backslashes = &piece[piece.trim_end_matches('\\').len()..];
        [piece, backslashes].concat()
    });
    format!("\"{}\"", pieces.collect::<Vec<_>>().join(escaped_quote))
}

#[cfg(test)]
#[path = "quoting_tests.rs"]
mod tests;
