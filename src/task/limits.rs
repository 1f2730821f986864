//! How many tasks may run at once, and for how long.

use std::collections::HashMap;

use serde::Deserialize;
use ts_rs::TS;

use super::Millis;
use crate::error::{Code, Error, Result};

const ANY_POOL: &str = "*";

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", default)]
#[ts(optional_fields)]
pub struct Limits {
    /// Counts the tasks that were started in the background.
    pub max_running_tasks: Option<u64>,
    pub timeout_ms: Option<Millis>,
    #[ts(optional = nullable)]
    pub pools: HashMap<String, PoolLimits>,
}

#[derive(Clone, Debug, Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct PoolLimits {
    /// Counts every task in the pool.
    pub max_running_tasks: Option<u64>,
    pub timeout_ms: Option<Millis>,
}

impl Limits {
    /// The deadline of a task that has none of its own.
    pub fn timeout(&self, pool: Option<&str>) -> Option<Millis> {
        self.pool_timeout(pool).or(self.timeout_ms)
    }

    pub fn pool_timeout(&self, pool: Option<&str>) -> Option<Millis> {
        self.pool(pool?)?.timeout_ms
    }

    fn pool(&self, name: &str) -> Option<&PoolLimits> {
        self.pools.get(name).or_else(|| self.pools.get(ANY_POOL))
    }
}

/// One task's share of the limits. It cannot be copied, so it is given back at most once.
#[derive(Debug)]
#[must_use]
pub struct Permit {
    background: bool,
    pool: Option<String>,
}

/// Counts the running tasks against the limits.
#[derive(Debug, Default)]
pub struct Permits {
    background: u64,
    by_pool: HashMap<String, u64>,
}

impl Permits {
    pub fn take(
        &mut self,
        limits: &Limits,
        background: bool,
        pool: Option<&str>,
    ) -> Result<Permit> {
        let full = |message: String| Err(Error::new(Code::TaskLimitExceeded, message));
        if background && limits.max_running_tasks.is_some_and(|max| self.background >= max) {
            return full("Too many background tasks are already running.".into());
        }
        if let Some(name) = pool {
            let running = self.by_pool.get(name).copied().unwrap_or(0);
            let max = limits.pool(name).and_then(|pool| pool.max_running_tasks);
            if max.is_some_and(|max| running >= max) {
                return full(format!("The pool {name:?} is full, with {running} running."));
            }
        }
        Ok(self.count(background, pool))
    }

    /// For a task that is running already, and so cannot be refused.
    pub fn count(&mut self, background: bool, pool: Option<&str>) -> Permit {
        if let Some(name) = pool {
            *self.by_pool.entry(name.to_owned()).or_default() += 1;
        }
        self.background += u64::from(background);
        Permit { background, pool: pool.map(str::to_owned) }
    }

    pub fn give_back(&mut self, permit: Permit) {
        self.background -= u64::from(permit.background);
        // An idle pool takes no memory: there may be one for each of a million tenants.
        if let Some((name, running @ 2..)) = permit.pool.and_then(|p| self.by_pool.remove_entry(&p))
        {
            self.by_pool.insert(name, running - 1);
        }
    }
}
