use super::*;
use crate::config::DEMO_MODEL;
use crate::domain::FileHandle;
use crate::model::attachment_line;

const FILE_TOOLS: &[&str] = &["read_file", "write_file", "send_file"];

/// Runs a whole turn, and gives its calls and its answer.
async fn turn(text: &str, note: &str, offered: &[&str]) -> (Vec<(String, Value)>, String) {
    let model = model(ModelConfig {
        id: DEMO_MODEL.into(),
        url: None,
        ..config(Provider::Openai, "http://h")
    });
    assert!(model.is_demo() && !model.lacks_key());
    let mut replies: Vec<Reply> = Vec::new();
    loop {
        let mut messages = vec![Message::User {
            text,
            images: vec![],
            note: note.into(),
        }];
        for reply in &replies {
            messages.push(Message::Assistant(reply));
            messages.extend(reply.calls.iter().map(|call| match &*call.name {
                "write_file" => result(call, "Saved \"report-2.md\" (1 KiB)."),
                _ => result(call, "a,b\n```"),
            }));
        }
        let prompt = Prompt {
            system: "",
            messages: &messages,
            tools: &tools(offered),
            may_call_tools: true,
            output: None,
        };
        let reply = run(&model, &prompt).await.unwrap();
        if reply.calls.is_empty() {
            let calls = replies.into_iter().flat_map(|reply| reply.calls);
            let calls = calls.map(|call| (call.name, call.arguments.parse().unwrap()));
            return (calls.collect(), reply.parts.text().into());
        }
        replies.push(reply);
    }
}

fn note() -> String {
    let line = |name: &str, mime_type: &str| {
        attachment_line(&FileHandle {
            name: name.into(),
            mime_type: mime_type.into(),
            size: 2048,
            blob: Default::default(),
        })
    };
    let (table, photo) = (
        line("sales (1), new.csv", "text/csv"),
        line("a.png", "image/png"),
    );
    format!("Attached:\n{table}\n{photo}\n- files[2]: it is empty")
}

#[tokio::test]
async fn it_says_what_it_is() {
    let (calls, answer) = turn("Hi", "", FILE_TOOLS).await;
    assert_eq!(calls, []);
    for words in [
        "not a language model",
        "--model ",
        "--model-url",
        "--provider",
        "TURNWIRE_API_KEY",
    ] {
        assert!(answer.contains(words), "{answer}");
    }
}

#[tokio::test]
async fn it_reads_files_and_sends_a_report() {
    let (calls, answer) = turn("", &note(), FILE_TOOLS).await;
    let [read, write, send] = &calls[..] else {
        panic!("{calls:?}")
    };
    assert_eq!(
        *read,
        ("read_file".into(), json!({"name": "sales (1), new.csv"}))
    );
    assert_eq!(
        *send,
        ("send_file".into(), json!({"names": ["report-2.md"]}))
    );
    let report = write.1["content"].as_str().unwrap();
    for words in [
        "text/csv, 2 KiB",
        "````\na,b\n```\n````",
        "a.png",
        "files[2]: it is empty",
    ] {
        assert!(report.contains(words), "{report}");
    }
    assert!(answer.contains("sent you report-2.md"), "{answer}");
}

#[tokio::test]
async fn it_calls_only_what_is_offered() {
    let (calls, answer) = turn("", &note(), &[]).await;
    assert!(
        calls.is_empty() && answer.contains("sales (1), new.csv"),
        "{answer}"
    );
    let (calls, answer) = turn("/nope {}", "", &["look"]).await;
    assert!(calls.is_empty() && answer.contains("`look`"), "{answer}");
}

#[tokio::test]
async fn a_slash_calls_a_tool_and_shows_its_result() {
    for (text, arguments) in [
        ("/look", json!({})),
        (" /look {\"x\": 1}\n", json!({"x": 1})),
    ] {
        let (calls, answer) = turn(text, "", &["look"]).await;
        assert_eq!(calls, [("look".into(), arguments)]);
        assert!(answer.contains("a,b"), "{answer}");
    }
}
