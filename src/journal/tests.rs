//! The journal alone, on a real store, with no runner, model or socket.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::seq::Seq;
use super::{CacheSettings, Conversation, ConversationCache, Cursor, HistoryReader, Observer};
use super::{TurnEvent, Update, Writer};
use crate::agent::Journal;
use crate::domain::{
    CallStatus, Channel, ConversationId, Entry, Outcome, Position, Reply, Session, ToolCall,
    ToolResult, now_ms,
};
use crate::store::{ConversationRow, Head, Store, StoreError};

struct Fixture {
    store: Store,
    id: ConversationId,
    _folder: tempfile::TempDir,
}

/// One process's view of the fixture's conversation.
type Process = (Arc<ConversationCache>, Arc<Conversation>);

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (store, id) = (
            Store::embedded(folder.path()).await.unwrap(),
            ConversationId::random(),
        );
        let row = ConversationRow {
            id,
            public_id: id.0,
            owner: "local".to_owned(),
            agent: None,
            supports: Vec::new(),
            has_title: false,
            question_sent: None,
            head: Head::default(),
        };
        let session = Session {
            id: Uuid::new_v4(),
            conversation: id,
            agent_id: String::new(),
            user_participant: Uuid::nil(),
            agent_participant: Uuid::nil(),
            supports: Vec::new(),
        };
        store.start_conversation(&row, &session).await.unwrap();
        Self {
            store,
            id,
            _folder: folder,
        }
    }

    async fn process(&self, observer: Option<Arc<dyn Observer>>) -> Process {
        let settings = CacheSettings {
            process: Uuid::new_v4(),
            max_bytes: 1 << 20,
            lease: Duration::from_secs(600),
            halted: CancellationToken::new(),
            observer,
        };
        let cache = ConversationCache::new(self.store.clone(), settings);
        let conversation = cache.open(self.id).await.unwrap().unwrap();
        (cache, conversation)
    }
}

fn user(text: &str) -> Entry {
    let user = serde_json::json!({"request_id": "r", "agent_id": "a", "caller": {"kind": "local"}, "text": text});
    Entry::User(serde_json::from_value(user).unwrap())
}

async fn commit((cache, conversation): &Process, entries: Vec<Entry>) -> Result<(), StoreError> {
    let mut writer = Writer::open(cache, conversation).await?;
    entries.into_iter().for_each(|entry| writer.append(entry));
    writer.commit().await
}

fn turn_with_result(content: String) -> Vec<Entry> {
    let call = ToolCall {
        id: "c".to_owned(),
        name: "look".to_owned(),
        arguments: "{}".to_owned(),
        title: None,
    };
    vec![
        user("look"),
        Entry::Reply(Box::new(Reply {
            calls: vec![call],
            ..Reply::default()
        })),
        Entry::Started { calls: vec![0] },
        Entry::Result(Box::new(ToolResult::new(0, CallStatus::Done, content))),
        Entry::End(Outcome::Completed),
    ]
}

/// Each event that is ready, as its `seq` and its text. Other events than tokens are `|`, or `<` for a reset.
async fn drain(cursor: &mut Cursor) -> Vec<(u64, String)> {
    let mut events = Vec::new();
    loop {
        events.push(match cursor.next().await.unwrap() {
            Some(Update::Tokens(tokens)) => (tokens.seq, tokens.text),
            Some(Update::Event { seq, event, .. }) => match event {
                TurnEvent::Reset => (seq, "<".to_owned()),
                _ => (seq, "|".to_owned()),
            },
            _ => break,
        });
    }
    events
}

/// What a client shows after these events.
fn shown<'a>(events: impl IntoIterator<Item = &'a (u64, String)>) -> String {
    events
        .into_iter()
        .fold(String::new(), |mut shown, (_, text)| {
            match text.as_str() {
                "<" => shown.truncate(shown.rfind('|').unwrap() + 1),
                text => shown += text,
            }
            shown
        })
}

#[tokio::test]
async fn of_two_writers_who_saw_the_same_journal_one_commits() {
    let fixture = Fixture::new().await;
    let (one, other) = (fixture.process(None).await, fixture.process(None).await);
    commit(&one, vec![user("first")]).await.unwrap();
    let late = commit(&other, vec![user("second")]).await;
    assert!(matches!(late, Err(StoreError::Conflict)));
    let records = other.0.turn(&other.1, 0).await.unwrap();
    assert_eq!(records[0].entry, user("first"));
}

#[tokio::test]
async fn a_runner_is_stopped_by_the_entry_that_takes_its_turn() {
    let fixture = Fixture::new().await;
    let one = fixture.process(None).await;
    commit(&one, vec![user("hi")]).await.unwrap();
    let stopped = one.1.begin_run(1, Default::default()).unwrap();
    let takeover = vec![Entry::Resumed { crashed: true }];
    commit(&fixture.process(None).await, takeover)
        .await
        .unwrap();
    one.0.refresh(&one.1).await.unwrap();
    assert!(stopped.await.is_err() && !one.1.runs_here());
    assert!(one.1.begin_run(1, Default::default()).is_none());
}

#[derive(Default)]
struct Recorder(Mutex<Vec<String>>);

impl Observer for Recorder {
    fn committed(&self, _: ConversationId, length: Position, running: bool) {
        self.0.lock().push(format!("committed {length} {running}"));
    }

    fn deleted(&self, _: ConversationId) {
        self.0.lock().push("deleted".to_owned());
    }

    fn awaited(&self, _: &Arc<Conversation>) {
        self.0.lock().push("awaited".to_owned());
    }

    fn unfollowed(&self, _: ConversationId) {
        self.0.lock().push("unfollowed".to_owned());
    }
}

#[tokio::test]
async fn an_observer_is_asked_for_updates_only_when_no_local_runner_brings_them() {
    let (fixture, recorder) = (Fixture::new().await, Arc::new(Recorder::default()));
    let process = fixture.process(Some(recorder.clone())).await;
    let (cache, conversation) = &process;
    commit(&process, vec![user("hi")]).await.unwrap();
    let _stopped = conversation.begin_run(1, Default::default());
    let mut cursor = Cursor::on_turn(cache, conversation, 0, 0);
    drain(&mut cursor).await;
    assert_eq!(*recorder.0.lock(), ["committed 1 true"]);
    conversation.end_run(1);
    drop(cursor);
    assert_eq!(recorder.0.lock()[1..], ["awaited", "unfollowed"]);
}

#[tokio::test]
async fn readers_of_an_old_turn_share_one_abridged_copy_and_the_model_gets_all() {
    let (fixture, long) = (Fixture::new().await, "é".repeat(20_000));
    commit(&fixture.process(None).await, turn_with_result(long.clone()))
        .await
        .unwrap();
    let (cache, conversation) = fixture.process(None).await;
    let result_bytes = |records: &[Arc<crate::domain::Record>]| match &records[3].entry {
        Entry::Result(result) => result.content.len(),
        other => panic!("{other:?}"),
    };
    let first = cache.turn(&conversation, 0).await.unwrap();
    let second = cache.turn(&conversation, 0).await.unwrap();
    assert!(Arc::ptr_eq(&first[3], &second[3]));
    assert_eq!(result_bytes(&first), 1000);
    let mut history = HistoryReader::open(&cache, fixture.id, Position::MAX, 1)
        .await
        .unwrap();
    assert_eq!(
        result_bytes(history.next().await.unwrap().unwrap().records),
        1000
    );
    let writer = Writer::open(&cache, &conversation).await.unwrap();
    assert_eq!(result_bytes(&writer.history().await.unwrap()), long.len());
}

#[tokio::test]
async fn a_history_is_whole_whether_or_not_it_ends_with_one_of_its_reads() {
    for turns in [63, 64, 65, 128, 150] {
        let fixture = Fixture::new().await;
        let (writing, watching) = (fixture.process(None).await, fixture.process(None).await);
        let entries = (0..turns).flat_map(|_| [user("hi"), Entry::End(Outcome::Completed)]);
        commit(&writing, entries.collect()).await.unwrap();
        watching.0.refresh(&watching.1).await.unwrap();
        for (cache, conversation) in [watching, fixture.process(None).await] {
            let writer = Writer::open(&cache, &conversation).await.unwrap();
            let history = writer.history().await.unwrap();
            assert!(
                history
                    .iter()
                    .map(|record| record.position)
                    .eq(0..2 * turns)
            );
        }
    }
}

#[tokio::test]
async fn history_gives_each_message_once_across_its_reads() {
    let fixture = Fixture::new().await;
    let process = fixture.process(None).await;
    let turns = (0..120).flat_map(|_| turn_with_result("x".to_owned()));
    commit(&process, turns.collect()).await.unwrap();
    let mut history = HistoryReader::open(&process.0, fixture.id, 595, 200)
        .await
        .unwrap();
    let mut positions = Vec::new();
    while let Some(message) = history.next().await.unwrap() {
        positions.push(message.last().position);
    }
    let expected = (19..119).rev().flat_map(|turn| [turn * 5 + 4, turn * 5]);
    assert_eq!(positions, expected.collect::<Vec<_>>());
    assert!(history.has_older());
}

#[tokio::test]
async fn history_holds_a_large_turn_only_once_it_is_asked_for() {
    let fixture = Fixture::new().await;
    let process = fixture.process(None).await;
    let sizes = [1, 700_000, 700_000, 700_000, 1];
    let turns = sizes.map(|size| [user(&"a".repeat(size)), Entry::End(Outcome::Completed)]);
    commit(&process, turns.concat()).await.unwrap();
    let opening = HistoryReader::open(&process.0, fixture.id, Position::MAX, 100);
    let (mut history, mut seen) = (opening.await.unwrap(), Vec::new());
    while let Some(message) = history.next().await.unwrap() {
        if message.outcome().is_none() {
            seen.push(message.user.text.len());
        }
        assert!(history.held_bytes() < 1 << 20);
    }
    assert_eq!(seen, sizes);
}

#[tokio::test]
async fn retention_spares_a_conversation_whose_user_came_back_after_it_was_picked() {
    let fixture = Fixture::new().await;
    let (store, process) = (&fixture.store, fixture.process(None).await);
    let cutoff = process.1.head().last_at + 1;
    assert_eq!(store.idle_since(cutoff).await.unwrap(), [fixture.id]);
    commit(&process, vec![user("back"), Entry::End(Outcome::Completed)])
        .await
        .unwrap();
    assert!(!store.delete_if_idle(fixture.id, cutoff).await.unwrap());
    assert!(store.unfinished_deletions(None).await.unwrap().is_empty());
    assert!(
        store
            .delete_if_idle(fixture.id, now_ms() + 1000)
            .await
            .unwrap()
    );
    assert_eq!(
        store.unfinished_deletions(None).await.unwrap(),
        [fixture.id]
    );
}

/// Streams each attempt while a client follows. All but the last are lost in a takeover.
async fn live_events(process: &Process, attempts: &[Vec<(bool, String)>]) -> Vec<(u64, String)> {
    let (cache, conversation) = process;
    commit(process, vec![user("hi")]).await.unwrap();
    let (mut cursor, mut events) = (Cursor::on_turn(cache, conversation, 0, 0), Vec::new());
    for (index, tokens) in attempts.iter().enumerate() {
        let mut writer = Writer::open(cache, conversation).await.unwrap();
        for (is_text, token) in tokens {
            writer.token_stream()(
                if *is_text {
                    Channel::Text
                } else {
                    Channel::Reasoning
                },
                token,
            );
            events.extend(drain(&mut cursor).await);
        }
        if index + 1 < attempts.len() {
            writer.append(Entry::Resumed { crashed: true });
        } else {
            writer.append(Entry::interrupted(writer.streamed()));
            writer.append(Entry::End(Outcome::Completed));
        }
        writer.commit().await.unwrap();
    }
    events.extend(drain(&mut cursor).await);
    events
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..Default::default() })]

    #[test]
    fn another_process_resumes_from_any_seq_without_a_gap_or_a_repeat(
        attempts in prop::collection::vec(prop::collection::vec((any::<bool>(), "[a-cé😀]{1,4}"), 0..6), 1..4),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let fixture = Fixture::new().await;
            let live = live_events(&fixture.process(None).await, &attempts).await;
            let answer: String = attempts.last().unwrap().iter().map(|(_, token)| &**token).collect();
            assert_eq!(shown(&live), format!("|{answer}|"));
            assert!(live.is_sorted_by(|a, b| a.0 < b.0));
            let (cache, conversation) = fixture.process(None).await;
            for (index, (seq, _)) in live.iter().enumerate() {
                let resumed = Cursor::after_seq(&cache, &conversation, 0, *seq).await;
                let (mut cursor, is_gapless) = resumed.unwrap().unwrap();
                let rest = drain(&mut cursor).await;
                assert!(is_gapless && rest.iter().all(|(later, _)| later > seq));
                assert_eq!(shown(live[..=index].iter().chain(&rest)), shown(&live));
            }
        });
    }

    #[test]
    fn any_seq_resumes_within_the_turn(after in prop_oneof![any::<u64>(), 0..1_000_000_000u64], entries in 1..9usize, ended: bool) {
        let (seq, is_gapless) = Seq::resume(after, entries, ended);
        prop_assert!(seq.index + usize::from(ended) <= entries);
        prop_assert_eq!(is_gapless, seq.number() == after);
    }
}

#[tokio::test]
async fn a_large_conversation_is_out_of_reach_before_its_entries_are_gone() {
    let fixture = Fixture::new().await;
    let (store, id, process) = (&fixture.store, fixture.id, fixture.process(None).await);
    for _ in 0..8 {
        let turn = vec![user(&"a".repeat(400_000)), Entry::End(Outcome::Completed)];
        commit(&process, turn).await.unwrap();
    }
    assert!(!store.delete_if_idle(id, 1).await.unwrap());
    assert!(store.half_deleted().await.unwrap().is_empty());

    assert!(store.delete_conversation(id).await.unwrap());
    assert!(store.conversation(id).await.unwrap().is_none());
    assert!(
        store
            .conversation_by_public_id(id.0)
            .await
            .unwrap()
            .is_none()
    );
    assert!(
        store
            .list_conversations("local", "", None, 9)
            .await
            .unwrap()
            .is_empty()
    );
    assert!(store.catalog_entry(id.0).await.unwrap().is_none());
    assert_eq!(store.unfinished_deletions(None).await.unwrap(), [id]);
    assert_eq!(store.half_deleted().await.unwrap(), [id]);
    let text = crate::store::ResultText::Whole;
    assert!(store.records(id, 0..9, text).await.unwrap().is_empty());
    assert!(store.turn_records(id, 0, text).await.unwrap().is_empty());
    let late = commit(&process, vec![user("late")]).await;
    assert!(matches!(late, Err(StoreError::Gone)));
    assert!(matches!(
        store.add_files(id, &[]).await,
        Err(StoreError::Gone)
    ));

    store.remove_rest(id).await.unwrap();
    assert!(store.half_deleted().await.unwrap().is_empty());
    assert_eq!(store.entry_past(id, 0, 0).await.unwrap(), None);
}
