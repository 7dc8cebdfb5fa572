//! Properties of the plan and of the window, over journals that the plan itself has led to.

use std::collections::HashSet;
use std::sync::Arc;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::plan::{Step, next_step};
use super::sizing;
use super::window::{Window, text_and_images};
use crate::domain::{
    Answer, CallProgress, CallStatus, Channel, Decision, Entry, Outcome, Position, Progress,
    Question, Record, Reply, Stop, ToolCall, ToolResult,
};
use crate::model::Message;
use crate::tools::{Effect, Readiness};

const MAX_STEPS: usize = 5;

/// Plays the model, the tools and the user at random, and checks each step that the plan takes.
struct Simulation {
    dice: Rng,
    records: Vec<Arc<Record>>,
}

/// `look` only reads, `pay` writes after an approval, and no other tool exists.
fn readiness(progress: &CallProgress) -> Readiness {
    match progress.call.name.as_str() {
        "look" => Readiness::Run(Effect::ReadOnly),
        "pay" if progress.answer.is_none() => {
            Readiness::Ask(Question::Approval(Default::default()))
        }
        "pay" if !progress.started => Readiness::Run(Effect::Write),
        _ => Readiness::Settled("Not run.".to_owned().into()),
    }
}

impl Simulation {
    fn new(seed: u64) -> Self {
        Self {
            dice: Rng::with_seed(seed),
            records: Vec::new(),
        }
    }

    fn add(&mut self, entry: Entry) {
        let position = self.records.len() as Position;
        let turn = match entry {
            Entry::User(_) => position,
            _ => self.turn().first().position,
        };
        let at = position.into();
        self.records.push(Arc::new(Record {
            position,
            turn,
            at,
            entry,
        }));
    }

    fn turn(&self) -> Progress<'_> {
        Progress::of_last(&self.records).unwrap()
    }

    /// `before_model` may add a summary.
    fn play_turn(&mut self, before_model: &mut impl FnMut(&mut Self)) {
        let text = format!("message {}.", self.records.len());
        let user =
            json!({"request_id": "r", "agent_id": "a", "caller": {"kind": "local"}, "text": text});
        self.add(Entry::User(serde_json::from_value(user).unwrap()));
        let mut writes = HashSet::new();
        for _ in 0..200 {
            if self.turn().outcome().is_none() && self.dice.u8(..40) == 0 {
                self.add(Entry::End(Outcome::Cancelled));
            }
            match next_step(self.turn(), MAX_STEPS, readiness) {
                Step::CallModel { may_call_tools } => {
                    assert!(self.turn().calls().iter().all(|call| call.result.is_some()));
                    let step = self.turn().replies().count() + 1;
                    assert!(step <= MAX_STEPS && may_call_tools == (step < MAX_STEPS));
                    before_model(self);
                    let reply = self.reply();
                    self.add(Entry::Reply(Box::new(reply)));
                }
                Step::Run(calls) => {
                    let progress = self.turn().calls();
                    assert!(
                        progress[..calls[0].place.index]
                            .iter()
                            .all(|call| call.result.is_some())
                    );
                    for planned in calls.iter().filter(|planned| planned.call.name != "look") {
                        assert!(calls.len() == 1 && progress[planned.place.index].answer.is_some());
                        assert!(writes.insert(planned.call.id.clone()), "a write ran twice");
                    }
                    self.run(calls.iter().map(|planned| planned.place.index).collect());
                }
                Step::Settle(result) => self.add(Entry::Result(Box::new(result))),
                Step::Ask(call, question) => self.add(Entry::Paused {
                    call,
                    question,
                    expires_at: 0,
                }),
                Step::End(outcome) => {
                    let last = self.turn().replies().next_back().unwrap();
                    let has_text = !last.parts.text().trim().is_empty();
                    let may_complete = last.calls.is_empty()
                        && (last.stop == Stop::Finished
                            || has_text && matches!(last.stop, Stop::Length | Stop::Refused));
                    assert!(outcome != Outcome::Completed || may_complete, "{last:?}");
                    self.add(Entry::End(outcome));
                }
                Step::Stop => match self.turn().waiting().map(|(call, _)| call) {
                    Some(call) => {
                        let decision = Decision::Approved;
                        self.add(Entry::Answered(Box::new(Answer {
                            call,
                            decision,
                            by: None,
                        })));
                    }
                    None => return assert!(self.turn().outcome().is_some()),
                },
            }
        }
        panic!("the turn did not end");
    }

    fn reply(&mut self) -> Reply {
        let stops = [
            Stop::Length,
            Stop::Refused,
            Stop::Continue,
            Stop::Interrupted,
        ];
        let stop = stops
            .get(self.dice.usize(..16))
            .copied()
            .unwrap_or_default();
        let count = if matches!(stop, Stop::Finished | Stop::Length) {
            self.dice.usize(..4)
        } else {
            0
        };
        let calls = (0..count).map(|index| ToolCall {
            id: format!("call {}-{index}", self.records.len()),
            name: ["look", "look", "pay", "unknown"][self.dice.usize(..4)].to_owned(),
            arguments: "{}".to_owned(),
            title: None,
        });
        let mut reply = Reply {
            calls: calls.collect(),
            stop,
            ..Reply::default()
        };
        reply.parts.push(
            Channel::Text,
            ["", " \n", "Some words."][self.dice.usize(..3)],
        );
        reply
    }

    /// Results come in any order, and a crash may lose the rest.
    fn run(&mut self, mut calls: Vec<usize>) {
        self.add(Entry::Started {
            calls: calls.clone(),
        });
        self.dice.shuffle(&mut calls);
        for call in calls {
            if self.dice.u8(..8) == 0 {
                return self.add(Entry::Resumed { crashed: true });
            }
            let line = ["words and é", "12,345\n", "😀"][self.dice.usize(..3)];
            let content = line.repeat([1, 50, 2000][self.dice.usize(..3)]);
            self.add(Entry::Result(Box::new(ToolResult::new(
                call,
                CallStatus::Done,
                content,
            ))));
        }
    }

    fn window(&self, suspects: &[Position]) -> Window {
        Window::new(self.records.clone(), suspects)
    }
}

/// What every provider insists on, and that the current message is there.
fn assert_valid(window: &Window, current: Progress) {
    let messages = window.messages();
    assert!(matches!(messages[0], Message::User { .. }));
    let (mut open, mut newest_message) = (Vec::new(), "");
    for message in &messages {
        match message {
            Message::Result { call, content, .. } => {
                assert_eq!(open.pop(), Some(*call));
                assert!(!content.trim().is_empty());
            }
            _ if !open.is_empty() => panic!("a call without a result"),
            Message::User { text, note, .. } => {
                assert!(!text.is_empty() || !note.is_empty());
                newest_message = text;
            }
            Message::Assistant(reply) => {
                assert!(!reply.calls.is_empty() || !reply.parts.text().trim().is_empty());
                open.extend(reply.calls.iter().rev());
            }
        }
    }
    assert!(open.is_empty());
    assert_eq!(newest_message, current.user.text);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_turn_ends_with_its_calls_in_order_and_no_write_run_twice(seed: u64) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..20 {
            simulation.play_turn(&mut |_| {});
        }
    }

    #[test]
    fn a_window_is_valid_and_fits_its_budget(seed: u64, budget in 600..8000usize) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..6 {
            simulation.play_turn(&mut |simulation| {
                let mut window = simulation.window(&[]);
                assert_valid(&window, simulation.turn());
                if sizing::tokens(&window) <= budget {
                    return;
                }
                if let Some(cut) = sizing::cut(&window, budget / 2) {
                    let (covers, covers_turn) = (cut.position, cut.turn);
                    simulation.add(Entry::Summary { text: "The gist.".into(), covers, covers_turn, usage: None });
                    window = simulation.window(&[]);
                }
                sizing::shorten_results(&mut window, budget);
                assert_valid(&window, simulation.turn());
                assert!(sizing::tokens(&window) <= budget);
                assert!(simulation.records.iter().all(|record| !text_and_images(record).0.contains("[Cut")));
            });
        }
    }

    #[test]
    fn a_window_holds_every_message_but_the_refused_and_the_suspected(seed: u64) {
        let mut simulation = Simulation::new(seed);
        for _ in 0..6 {
            simulation.play_turn(&mut |simulation| {
                for suspects in simulation.window(&[]).suspects().into_iter().chain([Vec::new()]) {
                    let window = simulation.window(&suspects);
                    assert_valid(&window, simulation.turn());
                    let shown = Progress::of_each(&window.records).map(|turn| !turn.user.text.is_empty());
                    let expected = Progress::of_each(&simulation.records).map(|turn| {
                        let is_refused = turn.replies().any(|reply| reply.stop == Stop::Refused);
                        !is_refused && !suspects.contains(&turn.first().position)
                    });
                    assert!(shown.eq(expected));
                }
            });
        }
    }
}
