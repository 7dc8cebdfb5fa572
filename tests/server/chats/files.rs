//! Attachments, which these clients send again with every request, and the files that come back.

use crate::support::*;

#[tokio::test]
async fn files_go_in_and_come_out_and_are_stored_once() {
    for ui in UIS {
        let model =
            model(
                |request| match messages(request).last().unwrap()["content"].to_string() {
                    asked if asked.contains("Send it.") => {
                        calls("send_file", json!({"names": ["a.csv"]}))
                    }
                    _ => says("Done."),
                },
            );
        let server = Setup::with_model(model.await).embedded_only().start().await;
        let (mut chat, image) = (server.api("").chat(ui), png(8, 8));
        let files: [(_, _, &[u8]); 2] = [
            ("b.png", "image/png", &image),
            ("a.csv", "text/csv", b"a,b\n"),
        ];
        chat.submit(|chat| chat.message("Look.", &files)).await;
        assert_eq!(
            images_shown(&server.model().request(0).await.json),
            [data_url("image/png", &image)]
        );

        chat.submit(Chat::regenerate).await;
        chat.submit(|chat| chat.edit(0, "See.")).await;
        let mut chat = chat.reloaded().await;
        chat.submit(|chat| chat.edit(0, "Here.")).await;
        assert_eq!(images_shown(&server.model().request(3).await.json).len(), 1);
        chat.say("Send it.").await;
        assert_eq!(server.blobs().len(), 2);
        let lines = chat.lines();
        assert_eq!(lines, chat.reloaded().await.lines());
        assert_eq!(
            lines[..3],
            ["user: Here.", "attached b.png", "attached a.csv"]
        );
        assert_eq!(lines.last().unwrap(), "sent a.csv");
        let link = chat
            .events
            .iter()
            .find_map(|event| match event["type"].as_str() {
                Some("file") => Some(&event["url"]),
                Some("ACTIVITY_SNAPSHOT") => Some(&event["content"]["files"][0]["url"]),
                _ => None,
            });
        assert_eq!(bytes_at(link.unwrap()).await, b"a,b\n");
        let events = chat.resume("?ended=true").await;
        chat.finish(events).await;
        assert_eq!(chat.lines(), lines);
    }
}

#[tokio::test]
async fn a_history_may_outgrow_a_frame_and_is_not_charged() {
    for ui in UIS {
        let setup = Setup::with_model(model(|_| says("Done.")).await).with_jwt_secret();
        let flags = "--max-frame 200KiB --max-upload 1MiB --user-upload-per-day 450KiB";
        let server = setup.flags(flags).start().await;
        let mut chat = server.api(&token_of("ann")).chat(ui);
        for byte in *b"abcd" {
            let file = ("a.txt", "text/plain", &*vec![byte; 100 << 10]);
            assert_eq!(
                chat.submit(|chat| chat.message("Look.", &[file])).await,
                Ending::Finished
            );
        }
        assert_eq!(
            chat.submit(|chat| chat.edit(3, "See.")).await,
            Ending::Finished
        );

        for (size, limit) in [(160 << 10, "--max-frame"), (500 << 10, "--max-upload")] {
            let body = chat
                .clone()
                .message("More.", &[("b.txt", "text/plain", &vec![b'b'; size])]);
            let (status, refusal) = chat.api.call(chat.route(), body).await;
            assert_eq!(status, 413);
            assert!(refusal.to_string().contains(limit), "{refusal}");
        }
    }
}

#[tokio::test]
async fn an_unusable_attachment_is_skipped_and_a_nameless_one_is_named() {
    for ui in UIS {
        let server = TestServer::start([says("Done.")]).await;
        let mut chat = server.api("").chat(ui);
        let files: [(_, _, &[u8]); 2] = [
            ("b.png", "image/png", b"no image"),
            ("", "text/csv", b"a,b\n"),
        ];
        chat.submit(|chat| chat.message("Look.", &files)).await;
        assert!(json!(chat.events).to_string().contains("not an image"));
        assert_eq!(
            chat.reloaded().await.lines(),
            ["user: Look.", "attached attachment.csv", "assistant: Done."]
        );
    }
}

#[tokio::test]
async fn a_message_that_was_too_large_spoils_no_later_one() {
    for ui in UIS {
        let setup = Setup::with_model(model(|_| says("Done.")).await);
        let server = setup.flags("--max-frame 200KiB").start().await;
        let mut chat = server.api("").chat(ui);
        let body = chat.message("Look.", &[("a.txt", "text/plain", &vec![b'a'; 2 << 20])]);
        assert_eq!(chat.api.call(chat.route(), body).await.0, 413);
        chat.say("Hello?").await;
        let id = chat.messages[0]["id"].clone();
        chat.fields = json!({"replaces": id, "forwardedProps": {"replaces": id}});
        chat.say("Edited.").await;
        assert_eq!(
            chat.reloaded().await.lines(),
            [
                "user: Hello?",
                "assistant: Done.",
                "user: Edited.",
                "assistant: Done."
            ]
        );
    }
}

#[tokio::test]
async fn an_edit_that_only_links_another_file_of_the_same_name_is_answered_anew() {
    let server = TestServer::start([says("First."), says("Second."), says("Third.")]).await;
    let mut chat = server.api("").chat(Ui::AiSdk);
    chat.message("Look.", &[("a.txt", "text/plain", b"")]);
    for (text, answer) in [("wrong", "First."), ("right", "Second.")] {
        let url = server.upload_url(&server.client().await) + "?name=a.txt";
        let (_, uploaded) = status_and_json(http().post(url).body(text)).await;
        let parts = chat.messages[0]["parts"].as_array_mut().unwrap();
        parts
            .iter_mut()
            .find(|part| part["type"] == "file")
            .unwrap()["url"] = uploaded["url"].clone();
        chat.submit(|chat| chat.edit(0, "Look.")).await;
        assert_eq!(
            chat.lines().last().unwrap(),
            &format!("assistant: {answer}")
        );
    }
    chat.submit(Chat::regenerate).await;
    assert_eq!(
        chat.reloaded().await.lines(),
        ["user: Look.", "attached a-2.txt", "assistant: Third."]
    );
}
