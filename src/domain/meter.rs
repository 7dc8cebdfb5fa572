//! What model calls have used, until a commit logs it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::reply::Usage;

/// One call's usage: what its provider reported, with an estimate for what it did not.
pub struct ModelUse {
    pub model: String,
    pub usage: Usage,
}

/// Clones share their readings, so a call that a cancel drops can still add its own.
#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<Vec<ModelUse>>>);

impl Meter {
    pub fn add(&self, model: &str, usage: Usage) {
        if usage != Usage::default() {
            let model = model.to_owned();
            self.0.lock().push(ModelUse { model, usage });
        }
    }

    pub fn take(&self) -> Vec<ModelUse> {
        std::mem::take(&mut self.0.lock())
    }
}
