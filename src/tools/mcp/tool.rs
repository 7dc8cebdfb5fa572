//! One tool of an MCP server.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::ServiceError;
use rmcp::model::CallToolRequestParams;
use serde_json::Value;
use tokio::sync::Notify;

use super::results::Reception;
use super::server::Server;
use crate::context::TurnContext;
use crate::domain::{CallStatus, Question, ToolSpec, shorten};
use crate::tools::arguments::Arguments;
use crate::tools::callable::{Callable, Effect};
use crate::tools::file_arguments::FileArguments;
use crate::tools::output::{ToolError, ToolOutput};
use crate::tools::schema::check_against_schema;

pub struct McpTool {
    server: Arc<Server>,
    /// As the server knows it.
    own_name: String,
    spec: ToolSpec,
    read_only: bool,
    approval: bool,
    timeout: Option<Duration>,
    files: FileArguments,
}

impl McpTool {
    pub fn new(server: Arc<Server>, name: String, listed: &rmcp::model::Tool) -> Self {
        let config = server.config.for_tool(&listed.name);
        let hint = listed.annotations.as_ref().and_then(|a| a.read_only_hint);
        let read_only = config.read_only.or(hint).unwrap_or(false);
        let description = listed.description.as_deref().or(listed.title.as_deref());
        let mut parameters = Value::Object((*listed.input_schema).clone());
        let is_local = server.connector.is_local();
        Self {
            files: FileArguments::new(&listed.name, &mut parameters, &config.files, is_local),
            spec: ToolSpec {
                name,
                description: description.unwrap_or(&listed.name).to_owned(),
                parameters,
            },
            own_name: listed.name.to_string(),
            read_only,
            approval: config.approval.unwrap_or(!read_only),
            timeout: config.timeout,
            server,
        }
    }

    fn failed(&self, error: ServiceError) -> ToolError {
        let (server, cause) = (&self.server.name, self.server.connector.explain(&error));
        let problem = match error {
            ServiceError::McpError(refusal) => {
                let message = shorten(&refusal.message, 2000, "…");
                return ToolError::new(format!("The tool refused the call: {message}"));
            }
            ServiceError::ResponseTooLarge { .. } => "sent a reply over the limit (--max-fetch)",
            ServiceError::TransportSend(_) | ServiceError::TransportClosed => "did not answer",
            _ => "sent a reply that could not be used",
        };
        tracing::warn!(server, tool = self.own_name, cause, "an MCP call failed");
        let doubt = match self.read_only {
            true => "",
            false => " The call may or may not have taken effect.",
        };
        ToolError::new(format!("The MCP server {server:?} {problem}.{doubt}"))
    }
}

/// Has the server's health checked if a call ends with no answer, also by its deadline.
struct Unanswered<'a>(Option<&'a Notify>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(list_again) = self.0 {
            list_again.notify_one();
        }
    }
}

#[async_trait]
impl Callable for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        Effect::of(self.read_only)
    }

    fn prepare(&self, arguments: &Arguments, _: &[String]) -> Result<Option<Question>, ToolError> {
        check_against_schema(&self.spec.parameters, arguments.value())?;
        Ok(self.approval.then_some(Question::Approval))
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
        let turn = TurnContext::current()?;
        let mut arguments = arguments.value().clone();
        let copies = self
            .files
            .fill(&turn, &mut arguments)
            .await
            .map_err(ToolError::not_run)?;
        let mut request = CallToolRequestParams::new(self.own_name.clone());
        if let Value::Object(arguments) = arguments {
            request.arguments = Some(arguments);
        }
        let peer = self.server.peer().await?;
        let mut unanswered = Unanswered(Some(&self.server.list_again));
        let answer = peer.call_tool(request).await;
        if matches!(answer, Ok(_) | Err(ServiceError::McpError(_))) {
            unanswered.0 = None;
        }
        let result = answer.map_err(|error| self.failed(error))?;
        let is_error = result.is_error == Some(true);
        let reception = Reception {
            turn: &turn,
            tool: &self.own_name,
            peer: &peer,
            connector: &self.server.connector,
        };
        let mut output = reception.read(result).await;
        copies.take_back(turn.workspace(), &mut output).await;
        if is_error {
            output.status = CallStatus::Failed;
            if output.text.trim().is_empty() {
                output.text = "The tool failed.".to_owned();
            }
        }
        Ok(output)
    }
}
