//! The objects that JavaScript refers to by number: shells, followers, and calls of `wrap`.

use std::any::Any;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, TS)]
pub struct HandleId(u64);

#[derive(Default)]
pub struct Handles {
    open: HashMap<HandleId, Box<dyn Any + Send>>,
    last_id: HandleId,
}

impl Handles {
    pub fn open(&mut self, object: impl Any + Send) -> HandleId {
        self.last_id.0 += 1;
        self.open.insert(self.last_id, Box::new(object));
        self.last_id
    }

    pub fn get<T: Any>(&self, id: HandleId) -> Result<&T> {
        let object = self.open.get(&id).and_then(|object| object.downcast_ref());
        object.ok_or_else(|| Error::invalid("The object has been closed"))
    }

    pub fn close<T: Any>(&mut self, id: HandleId) -> Option<T> {
        Some(*self.open.remove(&id)?.downcast().ok()?)
    }
}
