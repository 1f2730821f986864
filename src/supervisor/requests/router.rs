//! Finds a request's function by name, and converts its arguments and its answer.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use ts_rs::TS;

use crate::error::{Code, Error, Result};
use crate::runtime::Clock;
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::host::HostChange;
use crate::supervisor::notice::Ticket;
use crate::supervisor::tickets::Reply;

/// Far more than any agent has at once. Each holds memory until it is answered.
const MAX_OPEN_CALLS: usize = 20_000;
/// These end tasks, and with them the calls that wait, so the limit must not refuse them.
const UNLIMITED: [&str; 8] =
    ["stop", "stopAll", "stopAllOnExit", "stopChildren", "close", "remove", "settle", "room"];

pub struct Request<'a> {
    pub name: &'a str,
    /// JSON text.
    pub arguments: &'a str,
    /// Only for a deferred request.
    pub ticket: Option<Ticket>,
    /// They travel beside the JSON, so that they need no encoding.
    pub bytes: Option<Vec<u8>>,
    pub clock: Clock,
}

/// What a request's function takes: a struct that is read from JSON, perhaps [`WithBytes`].
pub trait Arguments: 'static {
    type Json: DeserializeOwned + TS + 'static;

    fn new(json: Self::Json, bytes: Option<Vec<u8>>) -> Self;
}

impl<T: DeserializeOwned + TS + 'static> Arguments for T {
    type Json = T;

    fn new(json: T, _: Option<Vec<u8>>) -> Self {
        json
    }
}

pub struct WithBytes<T>(pub T, pub Option<Vec<u8>>);

impl<T: DeserializeOwned + TS + 'static> Arguments for WithBytes<T> {
    type Json = T;

    fn new(json: T, bytes: Option<Vec<u8>>) -> Self {
        Self(json, bytes)
    }
}

/// What a request's function gives.
pub trait Output: Serialize + TS + 'static {}

impl<T: Serialize + TS + 'static> Output for T {}

/// The arguments of the many requests that only name a task.
#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ByTaskId {
    pub task_id: String,
}

/// Takes the list of requests: to dispatch them, or to declare them in TypeScript.
pub trait Routes {
    /// A request that is answered at once.
    fn immediate<A: Arguments, R: Output>(
        &mut self,
        name: &'static str,
        handler: fn(&mut Coordinator, A) -> Result<R>,
    );

    /// A request that is answered through the outbox. `N` is given at once, as a new task's key is.
    fn deferred<A: Arguments, R: Output, N: Output>(
        &mut self,
        name: &'static str,
        handler: fn(&mut Coordinator, A, Reply<R>) -> Result<N>,
    );
}

type Handler = Box<dyn Fn(&mut Coordinator, Request) -> Result<Box<RawValue>> + Send + Sync>;

#[derive(Default)]
pub struct Handlers(HashMap<&'static str, Handler>);

impl Handlers {
    pub fn dispatch(
        &self,
        coordinator: &mut Coordinator,
        request: Request,
    ) -> Result<Box<RawValue>> {
        let unknown = || Error::invalid(format!("There is no request {:?}", request.name));
        let handler = self.0.get(request.name).ok_or_else(unknown)?;
        coordinator.change_host(HostChange::Clock(request.clock));
        handler(coordinator, request)
    }
}

impl Routes for Handlers {
    fn immediate<A: Arguments, R: Output>(
        &mut self,
        name: &'static str,
        handler: fn(&mut Coordinator, A) -> Result<R>,
    ) {
        let handle = move |coordinator: &mut Coordinator, request: Request| {
            to_json(handler(coordinator, parse(request)?)?)
        };
        self.0.insert(name, Box::new(handle));
    }

    fn deferred<A: Arguments, R: Output, N: Output>(
        &mut self,
        name: &'static str,
        handler: fn(&mut Coordinator, A, Reply<R>) -> Result<N>,
    ) {
        let handle = move |coordinator: &mut Coordinator, request: Request| {
            let ticket =
                request.ticket.ok_or_else(|| Error::invalid("The request has no ticket"))?;
            if coordinator.open_calls() >= MAX_OPEN_CALLS && !UNLIMITED.contains(&name) {
                let why = format!("{MAX_OPEN_CALLS} calls are already waiting for an answer");
                return Err(Error::new(Code::TaskLimitExceeded, why));
            }
            let (arguments, reply) = (parse(request)?, coordinator.open_call(ticket));
            let started = handler(coordinator, arguments, reply);
            to_json(started.inspect_err(|_| coordinator.cancel(ticket))?)
        };
        self.0.insert(name, Box::new(handle));
    }
}

fn parse<A: Arguments>(request: Request) -> Result<A> {
    let json = serde_json::from_str(request.arguments);
    Ok(A::new(json.map_err(|why| Error::invalid(why.to_string()))?, request.bytes))
}

fn to_json(value: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&value).map_err(|cause| Error::new(Code::Internal, cause.to_string()))
}
