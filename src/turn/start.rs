//! From a client's message to a saved user message and a running turn.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::agent_setup::AgentSetup;
use super::cancel::end_for_next_message;
use super::detached::detached;
use super::error::TurnError;
use super::replacement::replace_from;
use super::runners::Runners;
use crate::agent::{AgentDefinition, Journal};
use crate::domain::{Caller, Decision, Entry, Position};
use crate::fairness::CallerKey;
use crate::intake::{Intake, IntakeError, MessageInput, Sender, TakenMessage};
use crate::journal::{Conversation, Follower, Tail, Writer};
use crate::quotas::Quotas;
use crate::store::{Store, StoreError};
use crate::tools::{Toolset, output_problems};
use crate::workspace::{Files, NAMING_ATTEMPTS, Workspace};

pub struct Starter {
    runners: Arc<Runners>,
    setup: Arc<AgentSetup>,
    intake: Intake,
    files: Arc<Files>,
    quotas: Arc<Quotas>,
    store: Store,
}

/// A message that has passed [`Starter::check`].
pub struct CheckedMessage(MessageInput);

pub struct Started {
    pub turn: Position,
    /// The idempotency key was known, so this is the turn that it began.
    pub joined: bool,
}

enum Opening {
    Free(Box<Writer>),
    Join(Started),
}

impl Starter {
    pub fn new(
        runners: Arc<Runners>,
        setup: Arc<AgentSetup>,
        intake: Intake,
        files: Arc<Files>,
        quotas: Arc<Quotas>,
        store: Store,
    ) -> Arc<Self> {
        Arc::new(Self {
            runners,
            setup,
            intake,
            files,
            quotas,
            store,
        })
    }

    /// Checks what can be checked without the conversation.
    pub async fn check(&self, input: MessageInput) -> Result<CheckedMessage, TurnError> {
        let mut tool_names = self.intake.check(&input)?.into_iter();
        if let Some(taken) = tool_names.find(|name| self.setup.has_tool(name)) {
            return Err(TurnError::ToolNameTaken(taken));
        }
        if let Some(schema) = &input.output_schema {
            let problems = output_problems(schema.get(), None).await;
            if let Some(problem) = problems.map_err(StoreError::failed)? {
                let problem = format!("`outputSchema` cannot be used: {problem}.");
                return Err(IntakeError::Invalid(problem).into());
            }
        }
        if let Some(skill) = &input.skill {
            self.setup.skills().body(skill).await?;
        }
        Ok(CheckedMessage(input))
    }

    /// Safe to drop at any await: once polled, the message is saved and run, or refused whole.
    pub async fn start(
        self: Arc<Self>,
        conversation: Arc<Conversation>,
        caller: Caller,
        supports: Vec<String>,
        CheckedMessage(input): CheckedMessage,
    ) -> Result<Started, TurnError> {
        detached(async move {
            let key = input.idempotency_key.clone();
            let refusal = match self.run(&conversation, caller, supports, input).await {
                Err(refusal) if self.runners.cache().is_shared() => refusal,
                outcome => return outcome,
            };
            // A repeat on another replica may have begun the turn meanwhile, and so caused the
            // refusal: it has replaced the same turn, or taken the last place within a limit.
            let joined = match refusal {
                TurnError::Store(_) => None,
                _ => self.join(&conversation, key.as_deref()).await?,
            };
            joined.ok_or(refusal)
        })
        .await
    }

    async fn run(
        &self,
        conversation: &Arc<Conversation>,
        caller: Caller,
        supports: Vec<String>,
        mut input: MessageInput,
    ) -> Result<Started, TurnError> {
        let arrived = Instant::now();
        let agent_id = conversation.agent().unwrap_or_default();
        let agent = self.setup.agent(agent_id, &caller)?;
        let model = agent.model(input.model.as_deref());
        let model =
            model.ok_or_else(|| TurnError::UnlistedModel(agent.model_names().join(", ")))?;

        let _gate = conversation.lock_gate().await;
        if input.replaces.is_some() {
            self.runners.cache().catch_up(conversation).await?;
        }
        let key = input.idempotency_key.clone();
        let results = std::mem::take(&mut input.results);
        let mut writer = match self.opening(conversation, key.as_deref(), &results).await? {
            Opening::Free(writer) => *writer,
            Opening::Join(joined) => return Ok(joined),
        };
        if model.lacks_key() {
            return Err(TurnError::NoModelKey);
        }
        let tools = match input.replaces {
            Some(_) => Box::pin(self.all_tools(conversation, agent, &caller)).await,
            None => agent.tools(&caller, Default::default()),
        };
        let replaces = match &input.replaces {
            Some(turn_id) => Some(
                Box::pin(replace_from(
                    &self.store,
                    conversation.id(),
                    writer.head(),
                    turn_id,
                    &tools,
                ))
                .await?,
            ),
            None => None,
        };
        let permit = self.quotas.start_turn(&caller).await?;
        let caller_key = CallerKey::of(&caller);
        let sender = Sender {
            uses_knowledge: tools.searches_knowledge(),
            agent: &agent.config,
            agent_id,
            caller,
            supports,
            replaces,
        };
        let is_replacement = sender.replaces.is_some();
        let workspace = self.files.of(conversation.id());
        let mut taken = self
            .take_in(conversation, &workspace, sender, input)
            .await?;

        for _ in 0..NAMING_ATTEMPTS {
            let (saved, turn) = (conversation.head().length, writer.head().length);
            let _names = match taken.staged_files().is_empty() {
                true => None,
                false => Some(workspace.lock_names().await),
            };
            let (message, files) = taken.with_attachments(&workspace).await?;
            writer.append_message(message, files);
            if let Some(outcome) = &taken.outcome {
                writer.append(Entry::End(outcome.clone()));
            }
            writer.time_first_token(arrived);
            let started = Started {
                turn,
                joined: false,
            };
            if writer.may_commit_alongside() {
                self.runners.commit_and_spawn(writer, permit).await?;
                return Ok(started);
            }
            let recording = Box::pin(workspace.record(taken.staged_files(), writer.commit()));
            match recording.await.map_err(IntakeError::from)? {
                Ok(()) => {
                    // A runner counts its own turn, but not the results that ended the one before.
                    let end = taken.outcome.as_ref().map_or(turn, |_| Position::MAX);
                    self.runners.count_text(&writer, saved..end, &caller_key);
                    self.runners.spawn(writer, Some(permit));
                    return Ok(started);
                }
                // Another replica wrote first, or an upload took a name. Look again.
                Err(StoreError::Conflict) => {}
                Err(failure) => return Err(failure.into()),
            }
            writer = match self.opening(conversation, key.as_deref(), &results).await? {
                Opening::Free(fresh) => *fresh,
                Opening::Join(joined) => return Ok(joined),
            };
            // The user has not seen a turn that came in between, and did not mean to replace it.
            if is_replacement && writer.head().length != turn {
                return Err(TurnError::Busy);
            }
        }
        Err(IntakeError::File(StoreError::Conflict.into()).into())
    }

    /// Telling a replaced turn's reads from its writes takes the caller's own MCP tools too. A
    /// cancel does not wait for their servers, and every call of such a tool then counts as a write.
    async fn all_tools(
        &self,
        conversation: &Arc<Conversation>,
        agent: &AgentDefinition,
        caller: &Caller,
    ) -> Arc<Toolset> {
        let shown = caller.with_claims(&agent.config.claims);
        tokio::select! {
            biased;
            tools = self.setup.tools(agent, caller, &shown) => tools,
            () = cancel_waits(conversation) => agent.tools(caller, Default::default()),
        }
    }

    /// A cancel waits for the gate, which is ours, so it hurries the intake along.
    async fn take_in(
        &self,
        conversation: &Arc<Conversation>,
        workspace: &Workspace,
        sender: Sender<'_>,
        input: MessageInput,
    ) -> Result<TakenMessage, IntakeError> {
        let hurry = CancellationToken::new();
        let mut intake = pin!(self.intake.take_in(workspace, sender, input, &hurry));
        tokio::select! {
            biased;
            taken = &mut intake => return taken,
            () = cancel_waits(conversation) => hurry.cancel(),
        }
        intake.await
    }

    /// The key is looked up last: a turn that another replica begins with it in between must be
    /// joined, and not taken for one that is in the way.
    async fn opening(
        &self,
        conversation: &Arc<Conversation>,
        key: Option<&str>,
        results: &[(String, Decision)],
    ) -> Result<Opening, TurnError> {
        let writer = self.free_writer(conversation, results).await;
        if let Err(failure @ TurnError::Store(_)) = writer {
            return Err(failure);
        }
        Ok(match self.join(conversation, key).await? {
            Some(joined) => Opening::Join(joined),
            None => Opening::Free(Box::new(writer?)),
        })
    }

    /// The turn that was begun with this idempotency key.
    async fn join(
        &self,
        conversation: &Arc<Conversation>,
        key: Option<&str>,
    ) -> Result<Option<Started>, StoreError> {
        let Some(key) = key else {
            return Ok(None);
        };
        let Some(turn) = self.store.turn_with_key(conversation.id(), key).await? else {
            return Ok(None);
        };
        self.runners.cache().refresh(conversation).await?;
        Ok(Some(Started { turn, joined: true }))
    }

    /// A writer on which a new turn can begin. A question that is waiting is settled in the same
    /// commit, so it stays open if the new message fails.
    async fn free_writer(
        &self,
        conversation: &Arc<Conversation>,
        results: &[(String, Decision)],
    ) -> Result<Writer, TurnError> {
        let cache = self.runners.cache();
        if self.runners.is_draining() {
            return Err(TurnError::ShuttingDown);
        }
        if conversation.active_turn().is_some() {
            cache.catch_up(conversation).await?;
        }
        // A history that this version cannot read must refuse the message, not strand it.
        cache.load_history(conversation).await?;
        let mut writer = Writer::open(cache, conversation).await?;
        if let Some(turn) = writer.active_turn() {
            if turn.waiting().is_none() {
                return Err(TurnError::Busy);
            }
            end_for_next_message(&mut writer, conversation.id(), results);
        }
        Ok(writer)
    }
}

/// Returns once a cancel is waiting for the conversation's gate.
async fn cancel_waits(conversation: &Arc<Conversation>) {
    let follower = Follower::new(conversation.clone());
    follower.until(Tail::is_cancel_waiting).await;
}
