//! Keepers whose trees are empty wait here briefly, which spares the next command an exec.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use taskwarden_keeper::Inheritance;
use taskwarden_keeper::wire::Event;
use tokio::task::{self, AbortHandle};
use tokio::time::{sleep, timeout};

use super::keeper::Keeper;

const MAX_SPARES: usize = 4;
const LIFETIME: Duration = Duration::from_secs(2);
/// A spare that is slower than this to say that it is ready saves nothing.
const PATIENCE: Duration = Duration::from_millis(50);

static SPARES: Mutex<Vec<Spare>> = Mutex::new(Vec::new());

/// What a keeper was started from. A spare serves only where a new one would have the same.
#[derive(PartialEq)]
pub struct Origin {
    path: PathBuf,
    inheritance: Inheritance,
}

impl Origin {
    /// `None` where keepers cannot be used again.
    pub fn current(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_owned(), inheritance: Inheritance::current()? })
    }
}

struct Spare {
    keeper: Keeper,
    origin: Origin,
    expiry: AbortHandle,
}

pub fn keep(keeper: Keeper, origin: Origin) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    if !keeper.is_in_step() {
        return;
    }
    let expiry = runtime.spawn(async {
        sleep(LIFETIME).await;
        SPARES.lock().retain(|spare| spare.expiry.id() != task::id());
    });
    let mut spares = SPARES.lock();
    if spares.len() == MAX_SPARES {
        spares.remove(0).expiry.abort();
    }
    spares.push(Spare { keeper, origin, expiry: expiry.abort_handle() });
}

/// The newest goes first, so that those beyond the need expire.
pub async fn take(origin: &Origin) -> Option<Keeper> {
    loop {
        let Spare { mut keeper, expiry, .. } = {
            let mut spares = SPARES.lock();
            let index = spares.iter().rposition(|spare| spare.origin == *origin)?;
            spares.remove(index)
        };
        expiry.abort();
        // One that its last command has tampered with exits instead.
        if let Ok(Some(Event::Ready { .. })) = timeout(PATIENCE, keeper.next()).await {
            return Some(keeper);
        }
    }
}
