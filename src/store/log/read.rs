//! Reads of a log. Each sees all that was appended before it began.

use serde::Serialize;

use super::Log;
use super::state::Disk;
use super::view::View;
use crate::error::{Code, Error, Result};
use crate::output::{BytesPage, Page, ReadOptions};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(skip)]
    pub preview: String,
    pub preview_bytes: u64,
    pub output_size_bytes: u64,
    pub truncated: bool,
    pub full_output_available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_path: Option<String>,
}

impl Log {
    pub async fn read(&self, options: ReadOptions) -> Result<Page> {
        self.with_view(options.cursor, move |view| view.transcript().read(options)).await
    }

    pub async fn read_bytes(&self, options: ReadOptions) -> Result<BytesPage> {
        self.with_view(options.cursor, move |view| view.transcript().read_bytes(options)).await
    }

    pub async fn read_all(&self, tail_chars: Option<u64>) -> Result<String> {
        self.with_view(0, move |view| view.transcript().read_all(tail_chars)).await
    }

    pub async fn snapshot(&self, max_preview_bytes: u64) -> Result<Snapshot> {
        // The caller may go on to read the file.
        self.flush().await;
        self.with_view(0, move |view| {
            let (preview, is_all) = view.transcript().preview(max_preview_bytes)?;
            let output_path = view.path.as_ref().map(|path| path.to_string_lossy().into_owned());
            Ok(Snapshot {
                preview_bytes: preview.len() as u64,
                preview,
                output_size_bytes: view.extent.stored_bytes(),
                truncated: !is_all,
                full_output_available: output_path.is_some(),
                output_path,
            })
        })
        .await
    }

    /// Runs `read`, which looks at nothing before `cursor`, on a thread where it may.
    pub(super) async fn with_view<T: Send + 'static>(
        &self,
        cursor: u64,
        read: impl Fn(&View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let reading = {
            let state = self.0.state.lock();
            if let Disk::Closed(closed) = &state.disk {
                let (log, closed) = (self.clone(), closed.clone());
                drop(state);
                self.0.runtime.spawn_blocking(move || match &*log.0.evicted.read() {
                    Some(view) => read(view),
                    None => View::read_files(&closed, read),
                })
            } else {
                let view = View::of(&state);
                drop(state);
                if view.is_at_hand(cursor) {
                    return read(&view);
                }
                self.0.runtime.spawn_blocking(move || read(&view))
            }
        };
        reading
            .await
            .map_err(|cause| Error::new(Code::Internal, format!("A read failed: {cause}")))?
    }
}
