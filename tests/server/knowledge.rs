//! `--knowledge-dir`: passages for the model, and citations for the client.

use crate::support::*;

async fn library(steps: impl IntoIterator<Item = Step>) -> Setup {
    let setup = Setup::scripted(steps)
        .await
        .flags("--knowledge-dir library");
    setup
        .file("library/returns.md", "Returns are accepted within 30 days.")
        .file(
            "library/help/shipping.html",
            "<h1>Shipping</h1><p>Parcels leave on Mondays.</p>",
        )
        .file("library/jp.txt", "返品は三十日以内です。")
        .file("library/.git/notes.txt", "returns parcels")
        .file("library/logo.png", png(8, 8))
}

fn cited(turn: &Turn) -> Vec<&Value> {
    let citations = turn.result()["citations"].as_array().into_iter().flatten();
    citations.map(|citation| &citation["id"]).collect()
}

fn search(query: &str, limit: i32) -> (&'static str, Value) {
    ("knowledge_search", json!({"query": query, "limit": limit}))
}

#[tokio::test]
async fn the_message_and_the_tool_both_find_passages_and_each_document_is_cited_once() {
    let steps = [
        calls_all("", &[search("parcel returned", 5), search("zebra: (\"", 5)]),
        says("30 days."),
    ];
    let server = library(steps).await.start().await;
    let mut client = server.client().await;
    let turn = client.ask("Can I return it?").await;
    assert_eq!(cited(&turn), ["returns.md", "help/shipping.html"]);
    assert_eq!(
        turn.result()["citations"][0]["snippet"],
        "Returns are accepted within 30 days."
    );
    let texts = server.model().last_texts();
    assert_holds(&texts[0], "within 30 days");
    assert_holds(&texts[2], "Parcels leave on Mondays.");
    assert_eq!(texts[3], "Nothing in the knowledge base matches.");
    assert_eq!(client.history_texts().await[0], "Can I return it?");
}

#[tokio::test]
async fn small_talk_cites_nothing_and_text_without_spaces_is_found() {
    let server = library([says("Hi."), says("はい")]).await.start().await;
    let mut client = server.client().await;
    assert_eq!(
        client
            .ask("Hello, how are you?")
            .await
            .result()
            .get("citations"),
        None
    );
    assert_eq!(cited(&client.ask("返品できますか").await), ["jp.txt"]);
}

#[tokio::test]
async fn a_question_is_found_before_or_after_a_long_pasted_text() {
    let server = library([says("Yes."), says("Yes.")]).await.start().await;
    let mut client = server.client().await;
    let pasted: String = (0..500).map(|n| format!(" word{n} ")).collect();
    for message in [
        format!("{pasted} Any returns?"),
        format!("Any returns? {pasted}"),
    ] {
        assert_eq!(cited(&client.ask(&message).await), ["returns.md"]);
    }
}

#[tokio::test]
async fn one_long_document_does_not_crowd_out_the_others() {
    let setup = library([says("Yes.")]).await;
    let server = setup
        .file(
            "library/manual.txt",
            "Returns, returns and more returns.\n\n".repeat(5000),
        )
        .start()
        .await;
    let turn = server.client().await.ask("returns").await;
    assert_eq!(cited(&turn), ["manual.txt", "returns.md"]);
    let snippet = turn.result()["citations"][0]["snippet"].as_str().unwrap();
    assert!(snippet.chars().count() == 281 && snippet.ends_with('…'));
}

#[tokio::test]
async fn hits_and_citations_are_bounded() {
    let mut setup = library([
        calls_all("", &[search("kiwi", 99), search("kiwi", 0)]),
        says("Yes."),
    ])
    .await;
    for number in 0..12 {
        setup = setup.file(&format!("library/{number}.txt"), "kiwi");
    }
    let server = setup.start().await;
    assert_eq!(cited(&server.client().await.ask("kiwi").await).len(), 8);
    let hits: Vec<_> = server
        .model()
        .last_texts()
        .iter()
        .map(|text| text.matches(".txt:").count())
        .collect();
    assert_eq!(hits, [3, 0, 10, 1]);
}

#[tokio::test]
async fn an_agent_without_the_tool_sees_no_documents() {
    let server = library([says("Unsure.")])
        .await
        .toml("agents.default.tools = []")
        .start()
        .await;
    assert!(cited(&server.client().await.ask("returns").await).is_empty());
    assert_eq!(server.model().last_texts(), ["returns"]);
}

#[tokio::test]
async fn edits_and_removals_show_after_a_restart() {
    let mut server = library([says("One."), says("Two.")]).await.start().await;
    let question = "returns and parcels";
    assert_eq!(cited(&server.client().await.ask(question).await).len(), 2);
    std::fs::remove_file(
        server
            .setup
            .folder
            .path()
            .join("library/help/shipping.html"),
    )
    .unwrap();
    server.setup = server
        .setup
        .clone()
        .file("library/returns.md", "Within 60 days.");
    server.restart().await;
    let turn = server.client().await.ask(question).await;
    assert_eq!(cited(&turn), ["returns.md"]);
    assert_eq!(turn.result()["citations"][0]["snippet"], "Within 60 days.");
}
