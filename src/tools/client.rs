//! A tool that the client offers for one turn, and runs itself.

use std::time::Duration;

use async_trait::async_trait;

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::output::{ToolError, ToolOutput};
use crate::domain::{Question, ToolSpec};

pub(super) struct ClientTool(pub ToolSpec);

#[async_trait]
impl Callable for ClientTool {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn is_personal(&self) -> bool {
        true
    }

    fn is_from_client(&self) -> bool {
        true
    }

    fn effect(&self) -> Effect {
        Effect::Write
    }

    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// The schema is untrusted, and its patterns could take any time to run. So the client checks
    /// the arguments itself.
    fn prepare(&self, _: &Arguments, _: &[String]) -> Result<Option<Question>, ToolError> {
        Ok(Some(Question::ClientTool))
    }

    /// The client's answer settles every call before it would come here.
    async fn run(&self, _: &Arguments) -> Result<ToolOutput, ToolError> {
        Err(ToolError::new("Only the client can run this tool.").not_run())
    }
}
