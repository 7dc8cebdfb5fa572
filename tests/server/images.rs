//! No image, however bad, can spoil a conversation.

use crate::support::*;

fn square(side: u32) -> String {
    data_url("image/png", png(side, side))
}

fn showing(urls: &[String]) -> Value {
    let images: Vec<_> = urls.iter().map(|url| json!({"url": url})).collect();
    json!({"message": "look", "images": images})
}

fn last_request(server: &TestServer) -> Value {
    server.model().received().pop().unwrap().json
}

/// A model that refuses any request with such an image.
async fn picky(refuses: impl Fn(&str) -> bool + Send + Sync + 'static) -> Setup {
    let answer = move |request: &Value| match images_shown(request).iter().any(|url| refuses(url)) {
        true => fails(400, "Could not process image"),
        false => says("Seen."),
    };
    Setup::with_model(model(answer).await)
}

#[tokio::test]
async fn only_the_image_that_the_provider_refuses_becomes_a_note_and_it_stays_one() {
    let mut server = picky(|url| url == square(2)).await.start().await;
    let mut client = server.client().await;
    assert_eq!(
        client.turn(showing(&[1, 2, 3].map(square))).await.text(),
        "Seen."
    );
    let request = last_request(&server);
    assert_eq!(images_shown(&request), [1, 3].map(square));
    assert!(
        request
            .to_string()
            .contains(r#"\"image-2.png\" is not shown"#),
        "{request}"
    );

    server.restart().await;
    let before = server.model().received().len();
    assert_eq!(
        server.rejoin(&client).await.ask("again").await.text(),
        "Seen."
    );
    assert_eq!(server.model().received().len(), before + 1);
}

#[tokio::test]
async fn a_model_that_takes_no_images_still_answers() {
    let server = picky(|_| true).await.start().await;
    let turn = server
        .client()
        .await
        .turn(showing(&[1, 2].map(square)))
        .await;
    assert_eq!(turn.text(), "Seen.");
}

#[tokio::test]
async fn a_refused_url_is_fetched_once_and_sent_as_data() {
    let host = Host::start(async |request| match &*request.path {
        "/my%20cat.png" => png(3, 3),
        _ => b"<html>gone</html>".to_vec(),
    })
    .await;
    let setup = picky(|url| url.starts_with("http")).await;
    let server = setup.flags("--allow-fetch 127.0.0.1/32").start().await;
    let mut client = server.client().await;
    let urls = ["my%20cat.png?size=3", "dog.png"].map(|path| format!("{}/{path}", host.url));
    assert_eq!(client.turn(showing(&urls)).await.text(), "Seen.");
    assert_eq!(images_shown(&server.model().request(0).await.json), urls);
    assert_eq!(client.ask("again").await.text(), "Seen.");
    assert_eq!(images_shown(&last_request(&server)), [square(3)]);
    assert_eq!(
        (host.received().len(), server.model().received().len()),
        (2, 3)
    );
}

#[tokio::test]
async fn an_older_image_is_named_and_can_be_looked_at_again() {
    let again = [
        calls("read_file", json!({"name": "image.png"})),
        says("That one."),
    ];
    let server = TestServer::start((0..4).map(|_| says("Seen.")).chain(again)).await;
    let mut client = server.client().await;
    for side in 1..=4 {
        client.turn(showing(&[square(side)])).await;
    }
    let request = last_request(&server);
    assert_eq!(images_shown(&request), [2, 3, 4].map(square));
    assert!(request.to_string().contains("read_file shows it"));
    client.ask("the first?").await;
    assert_eq!(images_shown(&last_request(&server)), [3, 4, 1].map(square));
}

#[tokio::test]
async fn images_are_judged_by_their_bytes_and_a_bad_one_is_skipped_alone() {
    let server = TestServer::start([
        calls("send_file", json!({"names": ["image-3.png"]})),
        says("Seen."),
    ])
    .await;
    let wrapped = square(5).trim_end_matches('=').replace("AAAA", "AA\r\nAA");
    let urls = [
        data_url("image/png", ""),
        data_url("image/png", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"),
        data_url("image/jpg", png(4, 4)),
        wrapped,
        data_url("image/png", png(2400, 12)),
    ];
    let turn = server.client().await.turn(showing(&urls)).await;
    let reasons = turn.skip_reasons();
    assert!(
        reasons.len() == 2 && reasons[0].contains("empty") && reasons[1].contains("HEIC"),
        "{reasons:?}"
    );
    let shown = images_shown(&server.model().request(0).await.json);
    assert_eq!(shown[..2], [4, 5].map(square));
    let shrunk = image::load_from_memory(&bytes_at(&json!(shown[2])).await).unwrap();
    assert_eq!((shrunk.width(), shrunk.height()), (2000, 10));
    assert_eq!(turn.delivered().await, [("image-3.png", png(2400, 12))]);
}

#[tokio::test]
async fn a_large_image_is_shrunk_once_however_often_it_is_read() {
    let look = || calls("read_file", json!({"name": "image.png"}));
    let setup = Setup::scripted([look(), look(), says("Seen.")]).await;
    // The original and one copy fill the conversation, so a second copy would be refused.
    let server = setup.flags("--max-conversation-files 2").start().await;
    let images = [json!({"url": data_url("image/png", png(2100, 8))})];
    let turn = server.client().await.turn(json!({"images": images})).await;
    let failed: Vec<_> = turn.tool_results().iter().map(|r| &r["isError"]).collect();
    assert_eq!(failed, [false, false]);
}

#[tokio::test]
async fn the_images_of_all_the_results_of_a_step_are_shown() {
    let looks = vec![("read_file", json!({"name": "image.png"})); 5];
    let server = TestServer::start([calls_all("", &looks), says("Seen.")]).await;
    server.client().await.turn(showing(&[square(1)])).await;
    assert_eq!(images_shown(&last_request(&server)), [1; 6].map(square));
}
