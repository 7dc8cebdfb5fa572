//! Reloads, stops, kills and proxies in mid-answer.

use crate::cluster::parts::{Nginx, port_of};
use crate::support::*;

/// A chat that has been sent reasoning and the first word of its answer.
async fn in_mid_answer(api: Api, ui: Ui, feed: &Feed) -> (Chat, Events) {
    let mut chat = api.chat(ui);
    let body = chat.message("Go.", &[]);
    let mut events = chat.post(body).await;
    feed.0
        .send(delta(json!({"reasoning_content": "Hm."})))
        .unwrap();
    feed.say("One ");
    chat.until(&mut events, "One ").await;
    (chat, events)
}

#[tokio::test]
async fn a_reloaded_page_and_a_dropped_request_both_get_the_whole_answer() {
    for ui in UIS {
        let (step, feed) = held();
        let server = TestServer::start([step]).await;
        let (mut dropped, _) = in_mid_answer(server.api(""), ui, &feed).await;
        assert_eq!(
            dropped.api.ok(&dropped.path(""), Value::Null).await["active"],
            true
        );
        let mut reloaded = dropped.reloaded().await;
        assert_eq!(reloaded.lines(), ["user: Go."]);
        let streams = (dropped.resume("").await, reloaded.resume("").await);
        feed.say("two.");
        feed.finish();
        for (chat, events) in [(&mut dropped, streams.0), (&mut reloaded, streams.1)] {
            assert_eq!(chat.finish(events).await, Ending::Finished);
            chat.assert_shows(&["user: Go.", "reasoning: Hm.", "assistant: One two."])
                .await;
        }
        let nothing = dropped.api.request(&dropped.path("/stream"), &Value::Null);
        assert_eq!(nothing.send().await.unwrap().status(), 204);
    }
}

#[tokio::test]
async fn regenerating_the_answer_that_is_running_gives_a_new_one() {
    let (step, feed) = held();
    let server = TestServer::start([step, says("Better.")]).await;
    let (mut chat, _) = in_mid_answer(server.api(""), Ui::AiSdk, &feed).await;
    chat.submit(Chat::regenerate).await;
    chat.assert_shows(&["user: Go.", "assistant: Better."])
        .await;
}

fn second_attempt() -> Step {
    raw(delta(json!({"reasoning_content": "Anew."})) + &token("Whole.") + &finish("stop"))
}

const AFTER_KILL: [&str; 3] = ["user: Go.", "reasoning: Anew.", "assistant: Whole."];

#[tokio::test]
async fn a_kill_doubles_no_text() {
    for ui in UIS {
        let (step, feed) = held();
        let mut server = TestServer::start([step, second_attempt()]).await;
        let (mut chat, _) = in_mid_answer(server.api(""), ui, &feed).await;
        server.restart().await;
        chat.api = server.api("");
        let events = match ui {
            Ui::AiSdk => chat.resume("?ended=true").await,
            Ui::AgUi => chat.post(chat.body(json!({}))).await,
        };
        assert_eq!(chat.finish(events).await, Ending::Finished);
        chat.assert_shows(&AFTER_KILL).await;
    }
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_takeover_takes_back_the_text_of_an_open_stream() {
    for ui in UIS {
        let (step, feed) = held();
        let setup = Setup::scripted([step, second_attempt()])
            .await
            .flags("--lease-secs 2");
        let setup = setup.clustered().await.embedded_only();
        let mut first = setup.clone().start().await;
        let (mut chat, _) = in_mid_answer(first.api(""), ui, &feed).await;
        let second = setup.start().await;
        chat.api = second.api("");
        let mut events = chat.resume("").await;
        chat.until(&mut events, "One ").await;
        first.kill().await;
        assert_eq!(chat.finish(events).await, Ending::Finished);
        chat.assert_shows(&AFTER_KILL).await;
    }
}

#[tokio::test]
async fn the_stop_route_and_the_next_message_both_end_an_answer() {
    for (ui, by_route) in UIS.into_iter().flat_map(|ui| [(ui, true), (ui, false)]) {
        let (step, feed) = held();
        let server = TestServer::start([step, says("Next.")]).await;
        let (mut chat, events) = in_mid_answer(server.api(""), ui, &feed).await;
        let mut watcher = chat.clone();
        if by_route {
            chat.stop().await;
        }
        assert_eq!(chat.say("Other.").await, Ending::Finished);
        assert_eq!(watcher.finish(events).await, Ending::Stopped);
        chat.assert_shows(&[
            "user: Go.",
            "reasoning: Hm.",
            "assistant: One ",
            "user: Other.",
            "assistant: Next.",
        ])
        .await;
    }
}

#[tokio::test]
async fn a_shutdown_is_not_taken_for_the_end() {
    for ui in UIS {
        let (step, feed) = held();
        let server = Setup::scripted([step])
            .await
            .flags("--grace-secs 0.05")
            .start()
            .await;
        let (mut chat, events) = in_mid_answer(server.api(""), ui, &feed).await;
        server.signal("TERM");
        assert_eq!(chat.finish(events).await, Ending::Interrupted);
    }
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn nginx_passes_each_token_on_and_keeps_a_silent_chat_open() {
    let runs = UIS.map(async |ui| {
        let (step, feed) = held();
        let setup = Setup::scripted([step]).await.with_jwt_secret();
        let server = setup.flags("--ping-secs 0.25").start().await;
        let nginx = Nginx::before([port_of(&server)], 2).await;
        let api = Api {
            url: nginx.ws_url.replacen("ws", "http", 1).replace("/ws", ""),
            token: token_of("ann"),
        };
        let (mut chat, mut events) = in_mid_answer(api, ui, &feed).await;
        // Twice nginx's idle timeout.
        while events.comments < 16 {
            within_patience("a comment", events.block()).await.unwrap();
        }
        feed.finish();
        assert_eq!(chat.finish(events).await, Ending::Finished);
    });
    futures_util::future::join_all(runs).await;
}
