//! `follow`: JavaScript opens a follower, and then asks it for one batch of chunks at a time.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::elsewhere::while_polling;
use super::router::Routes;
use crate::error::Result;
use crate::output::{FollowChunk, FollowOptions};
use crate::store::log::{ChunkFollower, Followed};
use crate::supervisor::coordinator::Coordinator;
use crate::supervisor::handles::HandleId;
use crate::supervisor::notice::Payload;
use crate::supervisor::tickets::Reply;
use crate::task::Key;

pub fn routes(routes: &mut impl Routes) {
    routes.immediate("follow", follow);
    routes.deferred("followNext", follow_next);
    routes.immediate("unfollow", unfollow);
}

#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Follow {
    task_id: String,
    options: FollowOptions,
}

/// The payload holds the chunks' bytes, one after another.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct FollowBatch {
    chunks: Vec<SizedChunk>,
    is_done: bool,
}

#[derive(Serialize, TS)]
struct SizedChunk {
    #[serde(flatten)]
    chunk: FollowChunk,
    length: usize,
}

/// One open loop. It keeps the log and not the task, so retention goes on as if it were not there.
#[derive(Clone)]
struct Following {
    key: Key,
    follower: Arc<Mutex<ChunkFollower>>,
}

/// `None` for an unknown id.
fn follow(it: &mut Coordinator, request: Follow) -> Result<Option<HandleId>> {
    let Some(entry) = it.table().find(&request.task_id) else { return Ok(None) };
    let (key, follower) = (entry.key(), entry.log().follow(request.options));
    Ok(Some(it.open_handle(Following { key, follower: Arc::new(Mutex::new(follower)) })))
}

fn follow_next(it: &mut Coordinator, id: HandleId, reply: Reply<FollowBatch>) -> Result<()> {
    let Following { key, follower: original } = it.handle::<Following>(id)?.clone();
    // A read that is cancelled must not have moved the original.
    let mut follower = original.lock().clone();
    let next = async move { Ok((follower.next().await?, follower)) };
    it.start_job(reply, while_polling(it.link(), key, next), move |it, reply, next| {
        let Some((Followed { chunks, is_done }, follower)) = next else {
            return it.resolve(reply, FollowBatch { chunks: Vec::new(), is_done: true });
        };
        *original.lock() = follower;
        let mut bytes = Vec::new();
        let take_bytes = |mut chunk: FollowChunk| {
            let length = chunk.bytes.len();
            bytes.append(&mut chunk.bytes);
            SizedChunk { chunk, length }
        };
        let chunks = chunks.into_iter().map(take_bytes).collect();
        it.resolve_with(reply, FollowBatch { chunks, is_done }, Some(Payload::Bytes(bytes)));
    });
    Ok(())
}

fn unfollow(it: &mut Coordinator, id: HandleId) -> Result<()> {
    it.close_handle::<Following>(id);
    Ok(())
}
