//! A held task's change of sides: from its holder to this supervisor, and back.

use super::{Coordinator, Queued};
use crate::error::Error;
use crate::holder::Attached;
use crate::supervisor::host::Clock;
use crate::supervisor::notice::TaskNotice;
use crate::supervisor::redaction::Redact;
use crate::supervisor::runner::ProcessRunner;
use crate::supervisor::table::{Entry, Run, Stage};
use crate::task::{Key, Machine};

impl Coordinator {
    /// Makes a loaded task this supervisor's own. It keeps its key and its log, so the calls that
    /// are waiting for it carry on.
    pub fn take_up(&mut self, key: Key, attached: Attached) {
        let log = self.table.get(key).filter(|it| !it.is_own()).map(|it| it.log().clone());
        let Some((log, runtime)) = log.zip(self.runtime.clone()).filter(|_| !self.is_closed) else {
            return;
        };
        let context = self.context_of(key, runtime, log.clone());
        let Some((holders, store)) = self.storage.holders().zip(self.storage.store()) else {
            return;
        };
        let (mut record, checkpoint) =
            (attached.record.clone(), attached.snapshot.checkpoint.clone());
        // A holder whose last save failed has not seen what became of the notification.
        if let Some(loaded) = self.table.get(key).map(Entry::record) {
            record.supervision.notified |= loaded.supervision.notified;
            let suppressed = &mut record.info.terminal_notification_suppressed;
            *suppressed = suppressed.or(loaded.info.terminal_notification_suppressed);
        }
        let secrets = attached.secrets.clone();
        record.info.redact(&secrets);
        let span = tracing::info_span!("task", id = record.info.task_id);
        let runner = span.in_scope(|| ProcessRunner::resume(context, holders, store, attached));

        let (machine, effects) = Machine::resume(checkpoint, Clock::system().awake);
        let (info, task_id) = (&record.info, record.info.task_id.clone());
        let permit = (!info.has_ended()).then(|| self.permits.count(true, info.pool.as_deref()));
        let mut run = Run::new(machine, Box::new(runner), span, permit);
        run.set_stage(Stage::Started);
        self.table.take_up(key, record, run);
        self.storage.add_created(key);
        self.retention.remove(key);
        let has_secrets = !secrets.is_empty();
        self.redaction.add(key, secrets);
        log.listen(self.host.wants_output);
        self.table.get(key).into_iter().for_each(|entry| self.storage.watch_log(entry));
        self.outbox.notify(TaskNotice::TakenUp { key, task_id, has_secrets });
        self.apply(key, effects);
        self.publish(key);
    }

    /// Leaves a held task to its holder. Returns its id, if it was unfinished and so runs on.
    pub fn hand_over(&mut self, key: Key) -> Option<String> {
        self.send_events(key);
        let entry = self.table.get_mut(key).filter(|entry| entry.holder().is_some())?;
        if entry.is_finished() {
            entry.run_mut()?.runner_mut().leave_holder();
            return None;
        }
        let task_id = entry.info().task_id.clone();
        entry.log().listen(false);
        let mut run = self.table.hand_over(key)?;
        run.take_permit().into_iter().for_each(|permit| self.permits.give_back(permit));
        self.storage.hand_over(key);
        self.redaction.remove(key);
        self.table.update_busy(key);
        self.queue.push_back(Queued::Dispose(key));
        self.check_waits(key);
        Some(task_id)
    }

    /// A holder stays until its task's record is final, in case the host dies before that.
    pub(super) fn dismiss_holder(&mut self, key: Key) {
        let entry = self.table.get_mut(key).filter(|entry| entry.is_over());
        entry.and_then(Entry::run_mut).into_iter().for_each(|run| run.runner_mut().leave_holder());
    }

    /// A later `reconcile` can take the task up again.
    pub(super) fn lose_connection(&mut self, key: Key, why: Error) {
        if let Some(task_id) = self.hand_over(key) {
            self.warn(why, Some(task_id));
        }
    }
}
