//! The addon's one class. It converts, and decides nothing.
//!
//! Requests and notices cross as JSON, so each has one definition on either side, and a missing
//! field is never confused with `null`. Output crosses beside the JSON, always as a copy.

// Test builds register no exports, which leaves everything here unused.
#![cfg_attr(test, allow(dead_code))]

mod request;

use std::cell::Cell;
use std::sync::Arc;

use napi::bindgen_prelude::*;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi_derive::napi;

use crate::error::{Code, Error as Failure};
use crate::supervisor::{HostClock, Payload, Registry, Supervisor};
use crate::task::Millis;
use crate::trace;

/// Takes no arguments, and starts out not keeping the host alive.
type Wake = ThreadsafeFunction<(), (), (), Status, false, true>;

type Payloads<'env> = Vec<Option<Either<String, BufferSlice<'env>>>>;

#[napi(catch_unwind)]
pub fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

/// Node finalizes it when a worker ends, which lets go of every process tree.
#[napi]
pub struct Core {
    supervisor: Supervisor,
    wake: Arc<Wake>,
    holds_host: Cell<bool>,
}

#[napi]
impl Core {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, wake: Function<(), ()>) -> Result<Self> {
        // Our threads outlive any worker that loads the library.
        retain_current_module_for_unload_safety();
        let options = serde_json::from_str(&options).map_err(to_napi)?;
        let wake: Arc<Wake> = Arc::new(wake.build_threadsafe_function().weak::<true>().build()?);
        let waker = wake.clone();
        let supervisor = Supervisor::new(options, move || {
            waker.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        Ok(Self { supervisor, wake, holds_host: Cell::new(false) })
    }

    /// Returns `{"Ok": value}` or `{"Err": error}`.
    #[napi(catch_unwind)]
    pub fn call(
        &self,
        env: &Env,
        request: String,
        date: f64,
        awake: f64,
        bytes: Option<&[u8]>,
    ) -> Result<String> {
        let request = serde_json::from_str::<request::Request>(&request);
        let bytes = bytes.map(<[u8]>::to_vec);
        let answer = self.with_registry(env, |registry| {
            registry.set_clock(clock(date, awake));
            let request =
                request.map_err(|why| Failure::new(Code::InvalidArgument, why.to_string()))?;
            request.carry_out(registry, bytes)
        })?;
        serde_json::to_string(&answer).map_err(to_napi)
    }

    /// The JSON of the waiting notices, then the payload of each.
    #[napi(catch_unwind)]
    pub fn take<'env>(
        &self,
        env: &'env Env,
        only_orders: bool,
    ) -> Result<(String, Payloads<'env>)> {
        let (notices, payloads): (Vec<_>, Vec<_>) =
            self.supervisor.lock().take_notices(only_orders).into_iter().unzip();
        let convert = |payload| match payload {
            Payload::Text(text) => Ok(Either::A(text)),
            Payload::Bytes(bytes) => BufferSlice::copy_from(env, bytes).map(Either::B),
        };
        let payloads = payloads.into_iter().map(|payload| payload.map(convert).transpose());
        Ok((serde_json::to_string(&notices).map_err(to_napi)?, payloads.collect::<Result<_>>()?))
    }

    #[napi(catch_unwind)]
    pub fn delivered(&self, env: &Env) -> Result<()> {
        self.with_registry(env, Registry::delivered)
    }

    fn with_registry<T>(&self, env: &Env, action: impl FnOnce(&mut Registry) -> T) -> Result<T> {
        let _tracing = trace::scope();
        let mut registry = self.supervisor.lock();
        let result = action(&mut registry);
        let holds_host = registry.holds_host();
        drop(registry);
        if self.holds_host.replace(holds_host) != holds_host && !self.wake.aborted() {
            let set = if holds_host {
                sys::napi_ref_threadsafe_function
            } else {
                sys::napi_unref_threadsafe_function
            };
            // SAFETY: this is the thread of `env`, which made the function and has not closed it.
            check_status!(unsafe { set(env.raw(), self.wake.raw()) })?;
        }
        Ok(result)
    }
}

fn clock(date: f64, awake: f64) -> HostClock {
    HostClock { date: Millis(date).duration(), awake: Millis(awake).duration() }
}

fn to_napi(cause: serde_json::Error) -> Error {
    Error::from_reason(cause.to_string())
}
