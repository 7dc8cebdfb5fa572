//! Many conversations under seeded faults. `FAULT_TURNS`, `FAULT_KILLS` and `FAULT_SEED` size a run.

mod chat_user;
mod http_user;
mod replicas;
mod seen;
mod user;
mod world;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::watch;
use user::User;
use world::World;

use crate::support::{Api, Events, PATIENCE, Value};

const USERS: u64 = 16;
/// These come on top, and their turns are not counted.
const CHAT_USERS: u64 = 4;
/// Refusals after which a client simply tries again.
const PASSING: [&str; 2] = ["SHUTTING_DOWN", "STORAGE_ERROR"];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// What the users and the maker of faults share.
pub struct Run {
    world: World,
    seed: u64,
    turns: u64,
    faults: u64,
    /// Where a client connects now.
    url: watch::Sender<String>,
    ended_turns: watch::Sender<u64>,
    /// How often a client gave up on a socket that stayed open and said nothing.
    silences: watch::Sender<u64>,
}

impl Run {
    async fn new(turns: u64, faults: u64) -> Arc<Self> {
        let seed = setting("FAULT_SEED", 1);
        let url = watch::Sender::default();
        Arc::new(Self {
            world: World::start(seed, url.subscribe()).await,
            seed,
            turns: setting("FAULT_TURNS", turns).next_multiple_of(USERS),
            faults: setting("FAULT_KILLS", faults),
            url,
            ended_turns: watch::Sender::default(),
            silences: watch::Sender::default(),
        })
    }

    /// `None` after a silence that is longer than any takeover needs. Such a silence is counted,
    /// since reconnecting would otherwise hide a lost wake-up.
    async fn unless_silent<T>(&self, reading: impl Future<Output = T>) -> Option<T> {
        let read = tokio::time::timeout(PATIENCE / 4, reading).await;
        let count = |_: &_| self.silences.send_modify(|silences| *silences += 1);
        read.inspect_err(count).ok()
    }

    fn api(&self) -> Api {
        let url = self.url.borrow().replacen("ws", "http", 1);
        Api {
            url: url.replace("/ws", ""),
            token: String::new(),
        }
    }

    /// `None` for what a client simply tries again.
    async fn open(&self, path: &str, body: &Value, after: Option<u64>) -> Option<Events> {
        let response = self.api().events_request(path, body, after).send();
        let response = self.unless_silent(response).await?.ok()?;
        match response.status().as_u16() {
            200 => Some(Events::new(response)),
            502..=504 => None,
            status => panic!("{path} {body} got {status}: {:?}", response.text().await),
        }
    }

    /// Spreads the faults over the run by its progress, not by the clock.
    async fn until_fault_is_due(&self, fault: u64, faults: u64) {
        let due = (fault + 1) * self.turns / (faults + 1);
        self.ended_turns
            .subscribe()
            .wait_for(|ended| *ended >= due)
            .await
            .unwrap();
    }

    /// Lets the users chat while `faults` happen, and then checks every promise.
    async fn check(self: &Arc<Self>, faults: impl Future<Output = ()>) {
        let chats = (0..USERS)
            .map(|number| tokio::spawn(User::new(self.clone(), number).chat(self.turns / USERS)));
        let in_uis = (USERS..USERS + CHAT_USERS)
            .map(|number| tokio::spawn(chat_user::chat(self.clone(), number)));
        let (users, in_uis, ()) =
            tokio::try_join!(try_join_all(chats), try_join_all(in_uis), faults.map(Ok)).unwrap();
        for chat in in_uis.into_iter().flatten() {
            chat_user::verify(self, chat).await;
        }
        let mut tally = std::collections::BTreeMap::<String, u64>::new();
        for counts in join_all(users.into_iter().map(User::verify)).await {
            counts
                .into_iter()
                .for_each(|what| *tally.entry(what).or_default() += 1);
        }
        println!(
            "seed {}: {} turns, {} writes, {} silences, {tally:?}",
            self.seed,
            self.turns,
            self.world.writes_that_ran_once(),
            *self.silences.borrow()
        );
        assert!(tally["eventual_response"] > self.turns / 2, "{tally:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_turn_is_lost_or_doubled_on_one_server() {
    let run = Run::new(320, 6).await;
    let mut server = run.world.setup().embedded_only().start().await;
    run.url.send_replace(server.ws_url());
    run.check(async {
        // One orderly stop comes on top of every four kills.
        let stops = run.faults + run.faults / 4;
        for stop in 0..stops {
            run.until_fault_is_due(stop, stops).await;
            if stop % 5 == 4 {
                server.signal("TERM");
                assert!(server.exited().await.success());
            }
            server.restart().await;
            run.url.send_replace(server.ws_url());
        }
    })
    .await;
    assert_eq!(*run.silences.borrow(), 0, "a client was not woken");
}
