//! The keeper's executable. The host starts it with a socket as its standard input.

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    taskwarden_keeper::main()
}

#[cfg(not(unix))]
fn main() -> std::process::ExitCode {
    eprintln!("taskwarden needs no keeper on this system.");
    std::process::ExitCode::FAILURE
}
