//! Parents and children. They are linked by id, so a parent need not be a task at all.

use std::collections::{BTreeSet, HashMap};
use std::iter;

use super::Registry;
use super::entry::Entry;
use crate::task::{AllowedTools, Event, Info, Key, Stop};

#[derive(Default)]
pub(super) struct Children(HashMap<String, BTreeSet<Key>>);

impl Children {
    pub fn add(&mut self, child: &Info, key: Key) {
        if let Some(parent_id) = &child.parent_id {
            self.0.entry(parent_id.clone()).or_default().insert(key);
        }
    }

    pub fn remove(&mut self, child: &Info, key: Key) {
        let Some(parent_id) = &child.parent_id else { return };
        let Some(siblings) = self.0.get_mut(parent_id) else { return };
        siblings.remove(&key);
        if siblings.is_empty() {
            self.0.remove(parent_id);
        }
    }

    pub fn of(&self, parent_id: &str) -> impl Iterator<Item = Key> {
        self.0.get(parent_id).into_iter().flatten().copied()
    }
}

impl Registry {
    pub fn is_tool_allowed(&self, task_id: &str, tool: &str) -> bool {
        self.find(task_id).is_some()
            && self
                .lineage(task_id)
                .all(|entry| entry.record.supervision.allowed_tools.allows(tool))
    }

    /// Narrowed at birth as well as when asked, so that a limit outlasts the ancestor who set it.
    pub(super) fn narrowed(
        &self,
        mut tools: AllowedTools,
        parent_id: Option<&str>,
    ) -> AllowedTools {
        for ancestor in parent_id.into_iter().flat_map(|id| self.lineage(id)) {
            tools.narrow(&ancestor.record.supervision.allowed_tools);
        }
        tools
    }

    /// The task with this id, then its ancestors. `admit` sees to it that they form no circle;
    /// the bound is for records that somebody has edited.
    pub(super) fn lineage(&self, task_id: &str) -> impl Iterator<Item = &Entry> {
        let parent = |entry: &&Entry| self.find(entry.info().parent_id.as_deref()?);
        iter::successors(self.find(task_id), parent).take(self.entries.len())
    }

    pub(super) fn descendants(&self, parent_id: &str) -> BTreeSet<Key> {
        let mut found = BTreeSet::new();
        let mut parents = vec![parent_id];
        while let Some(parent_id) = parents.pop() {
            let new = self.children.of(parent_id).filter(|&child| found.insert(child));
            parents.extend(
                new.filter_map(|key| Some(self.entries.get(&key)?.info().task_id.as_str())),
            );
        }
        found
    }

    pub(super) fn stop_descendants(&mut self, key: Key, stop: &Stop) {
        let Some(parent) = self.entries.get(&key).filter(|entry| self.has_its_id(entry)) else {
            return;
        };
        for child in self.descendants(&parent.info().task_id) {
            self.step(child, Event::Stop { stop: stop.clone(), budget: None });
        }
    }

    /// A child that is born after an ancestor was stopped must not escape that stop.
    pub(super) fn stop_inherited_from(&self, parent_id: &str) -> Option<Stop> {
        self.lineage(parent_id).find_map(|ancestor| {
            let stop = ancestor.run()?.machine.stop()?;
            let is_binding = !ancestor.is_finished() || ancestor.info().status.is_stopped();
            is_binding.then(|| stop.inherited())
        })
    }
}
