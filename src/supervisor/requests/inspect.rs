//! `inspect`. The work is that of `crate::inspect`, and runs off the lock.

use super::router::{ByTaskId, Routes};
use crate::error::Result;
use crate::inspect::Inspection;
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::table::Entry;
use crate::supervisor::tickets::Reply;

pub fn routes(routes: &mut impl Routes) {
    routes.deferred("inspect", inspect);
}

fn inspect(
    it: &mut Coordinator,
    request: ByTaskId,
    reply: Reply<Option<Inspection>>,
) -> Result<()> {
    match it.table().find(&request.task_id).and_then(Entry::inspector) {
        Some(inspector) => {
            let job = async move { Ok(Some(inspector.inspect().await)) };
            it.start_job(reply, job, Coordinator::resolve);
        }
        None => it.resolve(reply, None),
    }
    Ok(())
}
