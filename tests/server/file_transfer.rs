//! The file-transfer contract: what goes in with a message, and what comes back with the answer.

use crate::support::*;

#[tokio::test]
async fn the_demo_reads_a_file_and_sends_a_report_back() {
    let server = Setup::demo().start().await;
    let mut client = server.client().await;
    let image = json!({"url": data_url("image/png", png(8, 8))});
    let files = [file("notes.txt", "the launch is on Tuesday")];
    let turn = client
        .turn(json!({"message": "look", "images": [image], "files": files}))
        .await;
    assert!(turn.text().contains("--model"), "{}", turn.text());
    let sent = &turn.result()["directive"]["files"][0];
    let report = String::from_utf8(bytes_at(&sent["url"]).await).unwrap();
    assert!(report.contains("the launch is on Tuesday"), "{report}");
}

#[tokio::test]
async fn send_file_gives_the_bytes_back_and_two_calls_deliver_both() {
    let server = TestServer::start([
        calls("send_file", json!({"names": ["a.bin"]})),
        calls_all(
            "",
            &[
                (
                    "write_file",
                    json!({"name": "../Übersicht 報告.txt", "content": "größe"}),
                ),
                ("send_file", json!({"names": ["Übersicht 報告.txt"]})),
            ],
        ),
        says("Here you are."),
    ])
    .await;
    let bytes: Vec<u8> = (0..=255).collect();
    let mut client = server.client().await;
    let turn = client
        .turn(json!({"message": "both", "files": [file("a.bin", &bytes)]}))
        .await;
    let binary = "application/octet-stream";
    assert_eq!(
        turn.result()["directive"],
        json!({"type": "send_file", "files": [
            {"name": "a.bin", "mimeType": binary, "url": data_url(binary, &bytes)},
            {"name": "Übersicht 報告.txt", "mimeType": "text/plain", "url": data_url("text/plain", "größe")},
        ]})
    );
}

#[tokio::test]
async fn images_join_the_text_in_one_message_and_later_turns_see_them() {
    let server = TestServer::start([says("Two."), says("Still two.")]).await;
    let (inline, link) = (
        data_url("image/png", png(8, 8)),
        format!("{}/cat.png", server.model().url),
    );
    let images = json!([{"url": inline, "detail": "low"}, {"url": link}]);
    let mut client = server.client().await;
    client
        .turn(json!({"message": "count", "images": images}))
        .await
        .result();
    let first = server.model().last_messages();
    assert_eq!(first.len(), 1);
    let parts = first[0]["content"].as_array().unwrap();
    assert_eq!(parts[0], json!({"type": "text", "text": "count"}));
    assert_eq!(
        parts[1],
        json!({"type": "image_url", "image_url": {"url": inline, "detail": "low"}})
    );
    assert_eq!(
        parts[2],
        json!({"type": "image_url", "image_url": {"url": link}})
    );

    client.ask("and now?").await.result();
    let second = server.model().last_messages();
    assert_eq!((second.len(), &second[0]), (3, &first[0]));
}

#[tokio::test]
async fn an_image_without_text_makes_no_empty_part() {
    let server = TestServer::start([says("A cat.")]).await;
    let link = format!("{}/cat.png", server.model().url);
    server
        .client()
        .await
        .turn(json!({"images": [{"url": link}]}))
        .await
        .result();
    assert_eq!(
        server.model().last_messages(),
        [json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": link}}]})]
    );
}

#[tokio::test]
async fn an_image_that_the_provider_refuses_spoils_no_turn() {
    let (good, bad) = (
        data_url("image/png", png(8, 8)),
        data_url("image/png", png(9, 9)),
    );
    let refused = bad.clone();
    let model = model(
        move |request| match request.to_string().contains(&refused) {
            true => fails(400, "Invalid image."),
            false => says("Fine."),
        },
    );
    let server = Setup::with_model(model.await).start().await;
    let mut client = server.client().await;
    client
        .turn(json!({"message": "look", "images": [{"url": good}, {"url": bad}]}))
        .await
        .result();
    let requests = server.model().received().len();
    assert_eq!(client.ask("again").await.text(), "Fine.");
    assert_eq!(server.model().received().len(), requests + 1);
    let first = &server.model().last_messages()[0];
    assert_holds(first, &good);
    assert_holds(first, "your provider refused it");
}

#[tokio::test]
async fn the_model_is_told_of_a_file_and_reads_it_only_through_a_tool() {
    let server = TestServer::start([
        calls("read_file", json!({"name": "plan.txt"})),
        says("Read."),
    ])
    .await;
    let files = [file("plan.txt", "launch on Tuesday")];
    server
        .client()
        .await
        .turn(json!({"message": "when?", "files": files}))
        .await
        .result();
    let first = server.model().request(0).await.json;
    assert_holds(
        messages(&first)[0]["content"].as_str().unwrap(),
        "\"plan.txt\" (text/plain, 17 bytes)",
    );
    assert_lacks(&first, "Tuesday");
    assert_lacks(&first, "base64,");
    assert_holds(&server.model().last_texts()[2], "launch on Tuesday");
}

#[tokio::test]
async fn a_bad_entry_is_skipped_alone_and_both_sides_are_told_why() {
    let server = TestServer::start([says("Partly.")]).await;
    let good = data_url("image/png", png(8, 8));
    let images =
        json!([7, {"url": data_url("image/png", "no picture")}, {"url": good, "detail": 3}, {}]);
    let files = json!([
        {"url": data_url("text/plain", "nameless")},
        {"name": "a.txt", "url": "gopher:a"},
        file("kept.txt", "kept"),
        {"name": "b.txt", "url": "data:text/plain;base64,!!!"},
        file("empty.txt", ""),
        null,
    ]);
    let turn = server
        .client()
        .await
        .turn(json!({"message": "hi", "images": images, "files": files}))
        .await;
    assert_eq!(
        turn.result()["response"]["responseParts"],
        json!(["Partly."])
    );

    let told = server.model().last_messages()[0].clone();
    let note = told["content"].as_array().unwrap().last().unwrap()["text"]
        .as_str()
        .unwrap();
    let mut places = Vec::new();
    for entry in turn.0[0]["data"]["skipped"].as_array().unwrap() {
        let place = format!("{}[{}]", entry["field"].as_str().unwrap(), entry["index"]);
        assert_holds(
            note,
            &format!("{place}: {}", entry["reason"].as_str().unwrap()),
        );
        places.push(place);
    }
    assert_eq!(
        places.join(" "),
        "images[0] images[1] images[3] files[0] files[1] files[3] files[4] files[5]"
    );
    assert_holds(note, "kept.txt");
    assert_holds(&told, &good);
}

#[tokio::test]
async fn an_entry_with_half_a_character_is_kept_and_an_endless_number_is_skipped_alone() {
    let server = TestServer::start([says("Partly.")]).await;
    let mut client = server.client().await;
    let (session, good) = (&client.session["sessionId"], file("kept.txt", "kept"));
    let files = format!(r#"[{{"name":"\ud83d.txt","url":"data:,a"}},{good},1e999]"#);
    let fields = format!(r#""files":{files},"sessionId":{session},"images":"\udce9""#);
    let frame = format!(r#"{{"action":"send_message",{fields},"requestId":"r","message":"hi"}}"#);
    client.send_text(frame).await;
    let turn = client.rest_of_turn().await;
    assert_eq!(turn.text(), "Partly.", "{}", turn.last());
    let skipped = turn.0[0]["data"]["skipped"].as_array().unwrap().iter();
    assert_eq!(skipped.map(|s| &s["index"]).collect::<Vec<_>>(), [2]);
    assert_holds(&server.model().last_texts()[0], "kept.txt");
    assert_holds(&server.model().last_texts()[0], "\u{fffd}.txt");
}

#[tokio::test]
async fn a_value_that_is_no_array_counts_as_none_and_leaves_no_trace() {
    let server = Setup::with_model(model(|_| says("Hi.")).await)
        .start()
        .await;
    for value in [
        json!(null),
        json!("a.png"),
        json!(4),
        file("a.txt", "a"),
        json!([]),
    ] {
        let turn = server
            .client()
            .await
            .turn(json!({"message": "hi", "images": value, "files": value}))
            .await;
        assert_eq!(turn.0[0]["data"], json!({}));
        let keys: Vec<_> = turn.result().as_object().unwrap().keys().collect();
        assert_eq!(keys, ["messageId", "response", "needsEscalation", "usage"]);
        assert_eq!(
            server.model().last_messages(),
            [json!({"role": "user", "content": "hi"})]
        );
    }
}

#[tokio::test]
async fn two_uploads_of_one_name_are_both_kept_and_survive_a_kill() {
    let mut server = TestServer::start([
        says("Kept."),
        calls(
            "write_file",
            json!({"name": "Ärger.txt", "content": "third"}),
        ),
        calls(
            "send_file",
            json!({"names": ["Ärger.txt", "Ärger-2.txt", "Ärger-3.txt"]}),
        ),
        says("Sent."),
        says("Nothing more."),
    ])
    .await;
    let mut client = server.client().await;
    let files = [
        file("../../Ärger.txt", "first"),
        file("C:\\me\\Ärger.txt", "second"),
    ];
    client
        .turn(json!({"message": "keep", "files": files}))
        .await
        .result();
    assert_holds(
        &server.model().last_texts()[0],
        "the new file is \"Ärger-2.txt\"",
    );

    server.restart().await;
    let mut client = server.rejoin(&client).await;
    assert_eq!(client.history_texts().await, ["keep", "Kept."]);
    let turn = client.ask("send").await;
    for (index, content) in ["first", "second", "third"].iter().enumerate() {
        let sent = &turn.result()["directive"]["files"][index];
        assert_eq!(bytes_at(&sent["url"]).await, content.as_bytes());
    }
    assert_eq!(client.ask("thanks").await.result().get("directive"), None);
}

#[tokio::test]
async fn thirty_mebibytes_go_in_one_frame_and_come_back_as_a_link() {
    let server = TestServer::start([
        calls("send_file", json!({"names": ["big.bin"]})),
        says("Here."),
    ])
    .await;
    let mut client = server.client().await;
    // A block of whole base64 groups can be encoded once, which spares an unoptimized test build.
    let block: Vec<u8> = (0..3 << 10).map(|n| (n % 251) as u8).collect();
    let url = data_url("", &block);
    let (header, body) = url.split_once(',').unwrap();
    let session = &client.session["sessionId"];
    let frame = format!(
        r#"{{"action":"send_message","requestId":"r","sessionId":{session},"files":[{{"name":"big.bin","url":"{header},{}"}}]}}"#,
        body.repeat(10 << 10)
    );
    client.send_text(frame).await;
    let turn = client.rest_of_turn().await;
    let link = &turn.result()["directive"]["files"][0]["url"];
    assert!(link.as_str().unwrap().starts_with(&server.url));
    assert!(bytes_at(link).await == block.repeat(10 << 10));
    assert_holds(&server.model().last_texts()[0], "30 MiB");
}

#[tokio::test]
async fn a_frame_past_the_limit_is_closed_with_the_limit_named() {
    let server = Setup::demo().start().await;
    let mut client = server.client().await;
    client.send_text(" ".repeat((64 << 20) + 1)).await;
    let (code, reason) = loop {
        match client.try_next().await {
            Ok(frame) => assert_holds(frame, "64 MiB"),
            Err(closed) => break closed,
        }
    };
    assert_eq!(code, 1009);
    assert_holds(reason, "64 MiB (--max-frame)");
}

#[tokio::test]
async fn the_limits_of_a_message_are_exact_and_named() {
    let server = Setup::with_model(model(|_| says("Fine.")).await)
        .start()
        .await;
    let mut client = server.client().await;
    let refused = client.ask(&"é".repeat(200_001)).await;
    assert_holds(refused.ended_in("VALIDATION_ERROR"), "200000 characters");
    let refused = client
        .turn(json!({"files": vec![file("a.txt", "a"); 20], "images": [{}]}))
        .await;
    assert_holds(refused.ended_in("VALIDATION_ERROR"), "20 attachments");
    assert!(client.history().await.is_empty());

    let turn = client
        .turn(json!({"message": "é".repeat(200_000), "files": vec![file("a.txt", "a"); 20]}))
        .await;
    assert_eq!((&turn.0[0]["data"], &*turn.text()), (&json!({}), "Fine."));
}

#[tokio::test]
async fn a_file_past_a_limit_is_skipped_with_the_limit_named() {
    let setup = Setup::scripted([says("Fine.")]).await;
    let server = setup
        .flags("--max-upload 8 --max-conversation-files 1")
        .start()
        .await;
    let files = [
        file("large.txt", "123456789"),
        file("a.txt", "a"),
        file("b.txt", "b"),
    ];
    let turn = server.client().await.turn(json!({"files": files})).await;
    assert_eq!(turn.text(), "Fine.");
    let skipped = turn.0[0]["data"]["skipped"].as_array().unwrap();
    assert_eq!(skipped.len(), 2);
    assert_holds(&skipped[0], "--max-upload");
    assert_holds(&skipped[1], "--max-conversation-files");
}
