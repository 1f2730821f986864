//! Requests about the host, and about calls that are still open.

use serde::Deserialize;
use ts_rs::TS;

use super::router::Routes;
use crate::error::Result;
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::host::HostChange;
use crate::supervisor::notice::Ticket;

pub fn routes(routes: &mut impl Routes) {
    routes.immediate("setHostEnv", set_host_env);
    routes.immediate("listen", listen);
    routes.immediate("expire", expire);
    routes.immediate("cancel", cancel);
    routes.immediate("moreLines", more_lines);
}

#[derive(Deserialize, TS)]
#[serde(deny_unknown_fields)]
struct ByTicket {
    ticket: Ticket,
}

fn set_host_env(it: &mut Coordinator, variables: Vec<(String, String)>) -> Result<()> {
    it.change_host(HostChange::Env(variables.into()));
    Ok(())
}

/// Says whether the supervisor has a listener to `output`. Without one, none crosses.
fn listen(it: &mut Coordinator, wants_output: bool) -> Result<()> {
    it.change_host(HostChange::WantsOutput(wants_output));
    Ok(())
}

fn expire(it: &mut Coordinator, ByTicket { ticket }: ByTicket) -> Result<()> {
    it.expire(ticket);
    Ok(())
}

fn cancel(it: &mut Coordinator, ByTicket { ticket }: ByTicket) -> Result<()> {
    it.cancel(ticket);
    Ok(())
}

fn more_lines(it: &mut Coordinator, ByTicket { ticket }: ByTicket) -> Result<()> {
    it.caller(ticket).ask_for_more();
    Ok(())
}
