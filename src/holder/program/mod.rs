//! The holder's executable. It serves one task, on one thread and those of the disk.

mod alarm;
mod alone;
mod command;
mod serve;
mod session;

use std::io;
use std::process::ExitCode;

use tokio::runtime::Builder;

use self::command::{Command, Inbox};
use self::serve::{Holder, unregister};
use super::connection::ToHost;
use super::frame::Frame;
use super::protocol::{BUILD, Notice, Request, Setup};
use super::transport::{self, HOLD_FLAG, Listener};
use crate::error::{Code, Error, Result};
use crate::runtime;
use crate::store::{Folder, Record, Store};

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_none_or(|flag| flag != HOLD_FLAG) {
        return transport::keeper_main();
    }
    let served = transport::leave_host().and_then(|()| {
        runtime::block_write_signals();
        Builder::new_current_thread().enable_all().build()?.block_on(hold())
    });
    if let Err(error) = served {
        eprintln!("taskwarden-holder {BUILD}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn hold() -> io::Result<()> {
    let mut host = ToHost::new(transport::first_connection()?);
    let Frame { message, payload } = host.receive().await?;
    let Request::Start(setup) = message.body else { return Err(io::ErrorKind::InvalidData.into()) };
    match start(*setup, payload).await {
        Ok((holder, inbox)) => holder.serve(host, inbox).await,
        Err(error) => {
            host.send(Notice::Failed { error }, &[]);
            while !matches!(host.receive().await?.message.body, Request::Detach) {}
        }
    }
    Ok(())
}

/// The command starts last, once the holder can be found.
async fn start(setup: Setup, script: Vec<u8>) -> Result<(Holder, Inbox)> {
    if setup.build != BUILD {
        let why = format!(
            "The holder has version {BUILD}, not {}. Install taskwarden again.",
            setup.build
        );
        return Err(Error::new(Code::NativeUnavailable, why));
    }
    transport::check_independence()?;
    let record = Record::parse(setup.record.as_bytes()).map_err(Error::invalid)?;
    let name = record.supervision.holder.clone().unwrap_or_default();
    let store = Store::new(&setup.state_dir, name.clone());
    let address = store.socket_path(&name);
    // Before the command runs, because it can use up the user's process limit.
    let reserved = store.pool().reserve();
    reserved.map_err(|cause| Error::no_thread(Code::SpawnFailed, &cause))?;

    let (outlive, checkpoint) = (setup.outlive_host_ms, setup.checkpoint.clone());
    let started = async {
        store.run(Folder::register).await?;
        let listener = Listener::bind(address.clone()).map_err(|cause| {
            Error::io(Code::StoreFailed, format!("Cannot listen at {}", address.display()), &cause)
        })?;
        Ok((listener, Command::launch(setup, script, &store)?))
    };
    match started.await {
        Ok((listener, (command, inbox))) => {
            Ok((Holder::new(command, record, store, listener, outlive, checkpoint), inbox))
        }
        Err(error) => {
            unregister(&store).await;
            Err(error)
        }
    }
}
