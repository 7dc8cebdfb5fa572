//! The library: Rust tools, hooks and `TurnContext`, in a server inside this process.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Barrier, Notify};
use turnwire::{App, FnTool, Hook, Settings, ToolError, TurnContext, async_trait};

use crate::support::*;

/// Takes a word.
#[derive(Deserialize, JsonSchema)]
struct Word {
    /// Any word.
    word: String,
}

struct Embedded {
    server: turnwire::Server,
    _data: tempfile::TempDir,
}

impl Embedded {
    async fn start(app: App, model: &Host) -> Self {
        Self::start_with(app, model, []).await
    }

    async fn start_with(app: App, model: &Host, more: impl IntoIterator<Item = String>) -> Self {
        let data = tempfile::tempdir().unwrap();
        let flags = [
            "--listen=127.0.0.1:0".to_owned(),
            "--model=scripted".to_owned(),
            format!("--model-url={}/v1", model.url),
            format!("--data-dir={}", data.path().display()),
        ];
        let app = app.worker(env!("CARGO_BIN_EXE_turnwire"));
        let server = app
            .start(Settings::from_flags(flags.into_iter().chain(more)).unwrap())
            .await
            .unwrap();
        Self {
            server,
            _data: data,
        }
    }

    async fn client(&self) -> Client {
        let url = format!("ws://{}/ws", self.server.address());
        Client::connect(&url, &[])
            .await
            .unwrap()
            .with_session()
            .await
    }
}

fn with_word(tool: &'static str, word: &str) -> (&'static str, Value) {
    (tool, json!({"word": word}))
}

#[tokio::test(flavor = "multi_thread")]
async fn every_call_of_every_turn_sees_its_own_context_while_all_run_at_once() {
    const TURNS: usize = 8;
    let all_running = Arc::new(Barrier::new(TURNS * 2));
    let look = FnTool::new("look", move |Word { word }| {
        let all_running = all_running.clone();
        async move {
            all_running.wait().await;
            let turn = TurnContext::current()?;
            let text = String::from_utf8(turn.read(&turn.files()[0]).await?.into())?;
            turn.set_directive(json!({"text": text, "conversation": turn.conversation_id()}))?;
            let spawned = tokio::spawn(async { TurnContext::current().is_ok() }).await?;
            let (call, image) = (turn.call_id(), turn.images()[0].name());
            Ok(format!("{word} {call} {text} {image} {spawned}"))
        }
    });
    let model = model(|request| match messages(request).len() {
        1 => calls_all("", &[with_word("look", "a"), with_word("look", "b")]),
        _ => says("Seen."),
    });
    let app = Embedded::start(App::new().tool(look.read_only()), &model.await).await;
    let turn = async |n: usize| {
        let mut client = app.client().await;
        let image = json!({"name": format!("{n}.png"), "url": data_url("image/png", png(8, 8))});
        let turn = client
            .turn(json!({"files": [file("n.txt", n.to_string())], "images": [image]}))
            .await;
        let seen = [
            format!("a call_0 {n} {n}.png false"),
            format!("b call_1 {n} {n}.png false"),
        ];
        assert_eq!(turn.outcomes(), [(false, &*seen[0]), (false, &*seen[1])]);
        assert_eq!(
            turn.result()["directive"],
            json!({"text": n.to_string(), "conversation": client.session["conversationId"]})
        );
    };
    futures_util::future::join_all((0..TURNS).map(turn)).await;
    app.server.shut_down().await;
}

#[tokio::test]
async fn frames_keep_the_order_of_the_calls_when_the_last_one_ends_first() {
    let quick_ended = Arc::new(Notify::new());
    let ended = quick_ended.clone();
    let slow = FnTool::new("slow", move |Word { word }| {
        let ended = ended.clone();
        async move {
            ended.notified().await;
            Ok(word)
        }
    });
    let quick = FnTool::new("quick", move |Word { word }| {
        quick_ended.notify_one();
        async { Ok(word) }
    });
    let model = scripted([
        calls_all("", &[with_word("slow", "1"), with_word("quick", "2")]),
        says("Both."),
    ])
    .await;
    let app = Embedded::start(
        App::new().tool(slow.read_only()).tool(quick.read_only()),
        &model,
    )
    .await;
    let turn = app.client().await.ask("go").await;
    assert_eq!(
        turn.tool_activity(),
        ["call slow", "result slow", "call quick", "result quick"]
    );
    assert_eq!(model.last_texts()[2..], ["1", "2"]);

    let tools = model.request(0).await.json["tools"].take();
    let described = &tools.as_array().unwrap().last().unwrap()["function"];
    assert_eq!(described["description"], "Takes a word.");
    assert_eq!(
        described["parameters"]["properties"],
        json!({"word": {"description": "Any word.", "type": "string"}})
    );
}

#[tokio::test]
async fn the_last_directive_wins_and_the_model_hears_which_files_it_displaced() {
    let open = FnTool::new("open", async |Word { word }| {
        TurnContext::current()?.set_directive(json!({"type": "open", "page": word}))?;
        Ok("opened".to_owned())
    });
    let send = ("send_file", json!({"names": ["a.txt"]}));
    let model = scripted([
        calls_all("", &[send, with_word("open", "1")]),
        calls_all("", &[with_word("open", "2")]),
        says("Open."),
    ])
    .await;
    let app = Embedded::start(App::new().tool(open.without_approval()), &model).await;
    let turn = app
        .client()
        .await
        .turn(json!({"files": [file("a.txt", "a")]}))
        .await;
    assert_eq!(
        turn.result()["directive"],
        json!({"type": "open", "page": "2"})
    );
    assert_holds(
        turn.outcomes()[1].1,
        "[\"a.txt\"], so those files were not delivered",
    );
    assert_eq!(turn.outcomes()[2], (false, "opened"));
}

#[tokio::test]
async fn a_tool_that_fails_panics_or_hangs_gives_an_error_result() {
    let act = FnTool::new("act", async |Word { word }| match &*word {
        "fail" => Err(ToolError::new("out of stock")),
        "panic" => panic!("a private detail"),
        _ => std::future::pending().await,
    });
    let act = act.read_only().with_timeout(Duration::from_millis(50));
    let acts = ["fail", "panic", "hang"].map(|word| with_word("act", word));
    let model = scripted([calls_all("", &acts), says("Sorry.")]).await;
    let app = Embedded::start(App::new().tool(act), &model).await;
    let turn = app.client().await.ask("go").await;
    assert_eq!(
        turn.outcomes(),
        [
            (true, "out of stock"),
            (true, "The tool crashed. The server's log has the cause."),
            (true, "The tool timed out after 50ms.")
        ]
    );
    assert_eq!(turn.text(), "Sorry.");
}

#[tokio::test]
async fn a_tool_asks_by_default_and_a_cancel_drops_its_call() {
    let (running, mut calls) = tokio::sync::mpsc::unbounded_channel();
    let pay = FnTool::new("pay", move |_: Word| {
        let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
        running.send(dropped).unwrap();
        async move {
            let _alive = alive;
            std::future::pending().await
        }
    });
    let model = scripted([calls_all("", &[with_word("pay", "1")]), says("Unsure.")]).await;
    let app = Embedded::start(App::new().tool(pay), &model).await;
    let mut client = app.client().await;
    client.ask_until_paused("pay").await;
    client
        .request("confirm_tool_action", json!({"approved": true}))
        .await;
    let dropped = within_patience("the call", calls.recv()).await.unwrap();
    client.send("cancel", json!({})).await;
    assert_eq!(client.next().await["type"], "cancelled");
    assert!(
        within_patience("the call to be dropped", dropped)
            .await
            .is_err()
    );
    client.ask("did it work?").await.result();
    assert_holds(&model.last_texts()[2], "outcome is unknown");
}

#[tokio::test]
async fn a_rust_tool_never_gets_a_rounded_number_and_a_hook_sees_a_large_reply_whole() {
    #[derive(Deserialize, JsonSchema)]
    struct Pay {
        #[schemars(range(min = 1))]
        amount: f64,
    }
    struct Measure;
    #[async_trait]
    impl Hook for Measure {
        async fn after(
            &self,
            _: &str,
            _: &Value,
            result: Result<String, ToolError>,
        ) -> Result<String, ToolError> {
            Ok(format!("{} bytes", result?.len()))
        }
    }
    let pay = FnTool::new("pay", async |Pay { amount }| Ok(amount.to_string()));
    let host = Host::start(async |_| "x".repeat(1_000_000)).await;
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, host.tool("dump", true)).unwrap();
    let all = [
        ("pay", r#"{"amount": 25000000000000000001}"#),
        ("pay", r#"{"amount": 0}"#),
        ("pay", r#"{"amount": 19.99}"#),
        ("dump", "{}"),
    ];
    let model = scripted([calls_with_text(&all), says("Done.")]).await;
    let app = App::new().tool(pay.without_approval()).hook(Measure);
    let flag = format!("--config={}", config.path().display());
    let app = Embedded::start_with(app, &model, [flag]).await;
    let turn = app.client().await.ask("go").await;
    let outcomes = turn.outcomes();
    assert_holds(outcomes[0].1, "would get 25000000000000000001 rounded");
    assert_holds(outcomes[1].1, "`amount`: must be >=1");
    assert_eq!(
        outcomes[2..],
        [(false, "5 bytes"), (false, "1000000 bytes")]
    );
}

/// Refuses its own word, and signs every result.
struct Censor(&'static str);

#[async_trait]
impl Hook for Censor {
    async fn before(&self, _: &str, arguments: &Value) -> Result<(), ToolError> {
        TurnContext::current()?;
        match arguments["word"] == self.0 {
            true => Err(ToolError::new(format!("no {}", self.0))),
            false => Ok(()),
        }
    }

    async fn after(
        &self,
        tool: &str,
        _: &Value,
        result: Result<String, ToolError>,
    ) -> Result<String, ToolError> {
        Ok(format!("{} ({tool}, {})", result?, self.0))
    }
}

#[tokio::test]
async fn hooks_refuse_calls_and_change_results_in_their_order() {
    let echo = FnTool::new("echo", async |Word { word }| {
        assert_eq!(word, "hi", "a refused call ran");
        Ok(word)
    });
    let all = [
        with_word("echo", "hi"),
        with_word("echo", "b"),
        ("list_files", json!({})),
    ];
    let model = scripted([calls_all("", &all), says("Done.")]).await;
    let app = App::new()
        .tool(echo.read_only())
        .hook(Censor("a"))
        .hook(Censor("b"));
    let app = Embedded::start(app, &model).await;
    let turn = app.client().await.ask("go").await;
    let listed = "This conversation has no files. (list_files, a) (list_files, b)";
    assert_eq!(
        turn.outcomes(),
        [
            (false, "hi (echo, a) (echo, b)"),
            (true, "no b"),
            (false, listed)
        ]
    );
    assert_eq!(model.last_texts()[2], "hi (echo, a) (echo, b)");
}
