//! Files inside archives, and pages as images, as the model and the user meet them.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::Gray8;

use crate::documents::fixtures::{HEIC, pdf, pdf_page, zip};
use crate::support::*;

/// The brightness of the middle of each image that the model was shown last.
fn shades_seen(server: &TestServer) -> Vec<u8> {
    let shade = |url: &String| {
        let bytes = BASE64_STANDARD.decode(url.split_once(',').unwrap().1);
        let image = image::load_from_memory(&bytes.unwrap())
            .unwrap()
            .into_luma8();
        image.get_pixel(image.width() / 2, image.height() / 2).0[0]
    };
    let urls = images_shown(&server.model().received().last().unwrap().json);
    urls.iter().map(shade).collect()
}

#[tokio::test]
async fn a_member_of_an_archive_is_a_file_to_every_tool() {
    let orders = "item,amount\ntea,5\ncake,7\n";
    let tools = [
        ("read_file", json!({"name": "Export.zip/2024/orders.csv"})),
        ("search_files", json!({"query": "cake"})),
        ("list_files", json!({})),
        (
            "query_tables",
            json!({"sql": "SELECT sum(amount) FROM export_zip_2024_orders"}),
        ),
        (
            "send_file",
            json!({"names": ["export.zip/2024/orders.csv"]}),
        ),
        ("read_file", json!({"name": "export.zip/absent.csv"})),
    ];
    let server = TestServer::start([calls_all("", &tools), says("Done.")]).await;
    let files = [file("export.zip", zip(&[("2024/orders.csv", orders)]))];
    let mut client = server.client().await;
    let turn = client.turn(json!({"message": "go", "files": files})).await;
    let results = server.model().last_texts();
    let expected = [
        orders,
        "[export.zip/2024/orders.csv, offset 0]",
        "2 rows",
        "12",
        "orders.csv",
        "holds no file",
    ];
    for (result, part) in results[results.len() - tools.len()..].iter().zip(expected) {
        assert_holds(result, part);
    }
    assert_eq!(turn.delivered().await, [("orders.csv", orders.into())]);
}

#[tokio::test]
async fn a_search_of_too_many_members_is_refused_and_each_can_still_be_read() {
    let tools = [
        ("search_files", json!({"query": "tea"})),
        ("read_file", json!({"name": "10.zip/999.csv"})),
        ("list_files", json!({})),
    ];
    let server = TestServer::start([calls_all("", &tools), says("Done.")]).await;
    let names = Vec::from_iter((0..1000).map(|number| format!("{number}.csv")));
    let full = zip(&Vec::from_iter(names.iter().map(|name| (&**name, "tea"))));
    let files = Vec::from_iter((0..11).map(|number| file(&format!("{number}.zip"), full.clone())));
    let mut client = server.client().await;
    client.turn(json!({"message": "go", "files": files})).await;
    let results = server.model().last_texts();
    let expected = ["limit of 10000 files", "tea", "10.zip"];
    for (result, part) in results[results.len() - tools.len()..].iter().zip(expected) {
        assert_holds(result, part);
    }
}

#[tokio::test]
async fn a_member_is_stored_once_however_often_it_is_sent() {
    let send = |name| [calls("send_file", json!({"names": [name]})), says("Here.")];
    let steps = ["x.zip/a.txt", "x.zip/b.txt", "x.zip/a.txt"].map(send);
    let setup = Setup::scripted(steps.into_iter().flatten()).await;
    let server = setup.embedded_only().start().await;
    let mut client = server.client().await;
    let files = [file("x.zip", zip(&[("a.txt", "A"), ("b.txt", "B")]))];
    let first = client.turn(json!({"message": "a", "files": files})).await;
    let (other, again) = (client.ask("b").await, client.ask("a").await);
    assert_eq!(other.delivered().await, [("b.txt", "B".into())]);
    assert_eq!(first.delivered().await, again.delivered().await);
    assert_eq!(server.blobs().len(), 3);
}

#[tokio::test]
async fn a_scanned_page_is_shown_unasked_and_any_page_when_asked() {
    let mut fax = Cursor::new(Vec::new());
    let mut pages = TiffEncoder::new(&mut fax).unwrap();
    // A first pixel of 67 makes some sniffers take the file for a camera's raw image.
    for shade in [67, 100] {
        pages.write_image::<Gray8>(4, 4, &[shade; 16]).unwrap();
    }
    let files = [
        file("a.pdf", pdf(&[&pdf_page("Cover"), "0 0 595 842 re f"])),
        file("fax.tiff", fax.into_inner()),
        file("photo.heic", HEIC),
    ];
    let reads = [
        (json!({"name": "a.pdf"}), "The image of page 2 follows"),
        (json!({"name": "a.pdf", "page": 1}), "page 1 of 2"),
        (json!({"name": "fax.tiff"}), "page 1 of 2"),
        (json!({"name": "fax.tiff", "page": 2}), "page 2 of 2"),
        (json!({"name": "a.pdf", "page": 3}), "the pages are 1 to 2"),
        (json!({"name": "photo.heic"}), "HEIC images; convert it"),
    ];
    let tools = reads.clone().map(|(arguments, _)| ("read_file", arguments));
    let server = TestServer::start([calls_all("", &tools), says("Done.")]).await;
    let mut client = server.client().await;
    let turn = client.turn(json!({"message": "go", "files": files})).await;
    for (_, part) in reads {
        assert_holds(turn.tool_texts().concat(), part);
    }
    assert_eq!(shades_seen(&server), [0, 255, 67, 100]);
}

#[tokio::test]
async fn the_model_is_told_when_an_image_has_pages_that_it_does_not_see() {
    for shades in [&[50][..], &[50, 100]] {
        let mut fax = Cursor::new(Vec::new());
        let mut pages = TiffEncoder::new(&mut fax).unwrap();
        for shade in shades {
            pages.write_image::<Gray8>(4, 4, &[*shade; 16]).unwrap();
        }
        let url = format!(
            "data:image/tiff;base64,{}",
            BASE64_STANDARD.encode(fax.into_inner())
        );
        let server = TestServer::start([says("Done.")]).await;
        let mut client = server.client().await;
        client
            .turn(json!({"message": "go", "images": [{"url": url}]}))
            .await;
        assert_eq!(shades_seen(&server), [50]);
        let request = server.model().received().last().unwrap().json.to_string();
        assert_eq!(request.contains("only the first page of"), shades.len() > 1);
    }
}
