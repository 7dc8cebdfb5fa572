//! The error of a setting that cannot be used.

/// A setting that stops the start.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct ConfigError {
    setting: String,
    problem: String,
}

impl ConfigError {
    pub(crate) fn new(setting: impl ToString, problem: impl ToString) -> Self {
        Self {
            setting: setting.to_string(),
            problem: problem.to_string(),
        }
    }
}
