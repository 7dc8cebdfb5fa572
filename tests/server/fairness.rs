//! One user, within their limits, against the others.

use crate::support::*;

#[tokio::test]
async fn a_photo_that_the_server_cannot_shrink_is_a_storage_error_and_can_be_sent_again() {
    let setup = Setup::scripted([says("Seen.")]).await.embedded_only();
    let server = setup.start().await;
    let cache = server.data_dir().join("cache");
    let _ = std::fs::remove_dir_all(&cache);
    std::fs::write(&cache, "a file where the folder should be").unwrap();
    let mut client = server.v1_client().await;
    let photo = json!({"images": [{"url": data_url("image/png", png(2100, 4))}]});
    let refused = client.turn(photo.clone()).await;
    assert_eq!(refused.last()["error"]["code"], "STORAGE_ERROR");
    std::fs::remove_file(&cache).unwrap();
    assert_eq!(client.turn(photo).await.text(), "Seen.");
    assert_eq!(images_shown(&server.model().request(0).await.json).len(), 1);
}
