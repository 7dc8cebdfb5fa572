use std::io::{Cursor, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use turnwire::documents::Source;
use zip::write::SimpleFileOptions;

use crate::fixtures::{docx, windows_1252};
use crate::workspace::{Workspace, assert_has};

/// Uncompressed, so that the entries of an archive inside it show through.
fn archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in entries {
        archive.start_file(*name, stored).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

async fn text_of_member(workspace: &Workspace, container: &Source, name: &str) -> String {
    let documents = &workspace.documents;
    let mut members = documents.members(container).await.unwrap().into_iter();
    let (file, member) = members.find(|(file, _)| file.name == name).unwrap();
    let source = documents.extract_member(container, file, member).await;
    documents.read(&source.unwrap(), 0).await.unwrap().text
}

#[tokio::test]
async fn an_archive_lists_its_files_under_safe_and_distinct_names() {
    let inner = archive(&[("deep.txt", b"Deep")]);
    let outer = archive(&[
        ("letter.docx", &docx("<w:t>Dear</w:t>")),
        ("../2024\\Ma\u{308}rz.txt", b"a"),
        ("2024/märz.txt", b"b"),
        ("__MACOSX/._letter.docx", b"x"),
        ("inner.zip", &inner),
    ]);
    let mut workspace = Workspace::new();
    let listing = workspace.read("a.zip", outer).await;
    assert!(!listing.contains("MACOSX"), "{listing}");
    for (name, text) in [
        ("a.zip/letter.docx", "Dear\n"),
        ("a.zip/2024/März.txt", "a"),
        ("a.zip/2024/märz-2.txt", "b"),
        ("a.zip/inner.zip/deep.txt", "Deep"),
    ] {
        assert_has(&listing, name);
        assert_eq!(
            text_of_member(&workspace, &workspace.sources[0], name).await,
            text
        );
    }
}

#[tokio::test]
async fn a_very_long_path_loses_its_outer_folders() {
    let [outer, middle, inner] = ["o", "m", "i"].map(|letter| letter.repeat(150));
    let path = format!("{outer}/{middle}/{inner}/note.txt");
    let mut workspace = Workspace::new();
    workspace.read("a.zip", archive(&[(&path, b"Kept")])).await;
    let name = format!("a.zip/{middle}/{inner}/note.txt");
    let text = text_of_member(&workspace, &workspace.sources[0], &name).await;
    assert_eq!(text, "Kept");
}

#[tokio::test]
async fn bombs_meet_limits_that_nesting_does_not_multiply() {
    let mut workspace = Workspace::new();
    let deep = (0..9).fold(b"x".to_vec(), |inner, _| archive(&[("n.zip", &inner)]));
    assert_has(
        &workspace.read("a.zip", deep).await,
        "deeper than the limit of 4",
    );

    let names: Vec<String> = (0..40).map(|number| number.to_string()).collect();
    let wide = |inner: &[u8]| archive(&Vec::from_iter(names.iter().map(|n| (n.as_str(), inner))));
    assert_has(
        &workspace.read("b.zip", wide(&wide(b"x"))).await,
        "limit of 1000 files",
    );

    for (size, problem) in [(4_000_000_000_u32, "limit of 1 GiB"), (2, "damaged")] {
        let mut bytes = archive(&[("fine.txt", b"Fine"), ("liar.txt", b"longer than that")]);
        let entry = bytes.windows(4).rposition(|w| w == b"PK\x01\x02").unwrap();
        bytes[entry + 24..][..4].copy_from_slice(&size.to_le_bytes());
        let listing = workspace.read("c.zip", bytes).await;
        assert_has(&listing, "c.zip/fine.txt (4 bytes)");
        assert_has(listing.lines().last().unwrap(), problem);
    }
}

#[tokio::test]
async fn an_e_mail_gives_its_text_and_its_attachments_unchanged() {
    let csv = "name,city\nJosé Müller,Köln\n";
    let mail = format!(
        "From: Ann <ann@a.example>\nSubject: =?utf-8?Q?Gr=C3=BC=C3=9Fe?=\nMIME-Version: 1.0\n\
         Content-Type: multipart/mixed; boundary=b\n\n\
         --b\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\n{}\n\
         --b\nContent-Type: text/csv\nContent-Disposition: attachment; filename=list.csv\n\
         Content-Transfer-Encoding: base64\n\n{}\n\
         --b\nContent-Type: message/rfc822\n\nSubject: Earlier\n\nOld news\n--b--\n",
        BASE64_STANDARD.encode("<p>Code <b>KX4821</b>"),
        BASE64_STANDARD.encode(windows_1252(csv)),
    );
    for saved in [mail.replace('\n', "\r\n"), mail.replace('\n', "\r"), mail] {
        let mut workspace = Workspace::new();
        let text = workspace.read("mail", saved).await;
        assert_has(
            &text,
            "From: Ann <ann@a.example>\nSubject: Grüße\n\nCode KX4821\n",
        );
        let mail = &workspace.sources[0];
        assert_eq!(text_of_member(&workspace, mail, "mail/list.csv").await, csv);
        assert_has(
            &text_of_member(&workspace, mail, "mail/Earlier.eml").await,
            "Old news",
        );
    }
}

#[tokio::test]
async fn an_outlook_message_gives_its_text_and_its_attachments() {
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let number = |header: usize, id: u16, value: u64| {
        [
            &vec![0; header][..],
            &[3, 0],
            &id.to_le_bytes(),
            &[0; 4],
            &value.to_le_bytes(),
        ]
        .concat()
    };
    let (to, file) = (
        "__recip_version1.0_#00000000",
        "__attach_version1.0_#00000000",
    );
    let forwarded = "__attach_version1.0_#00000001";
    let inner = format!("{forwarded}/__substg1.0_3701000D");
    let rtf = compressed_rtf::compress_rtf(r"{\rtf1 Old news}").unwrap();
    let streams = [
        ("", "__properties_version1.0", number(32, 0x3FFD, 1251)),
        ("", "__substg1.0_0037001E", b"\xC4\xE0".to_vec()),
        ("", "__substg1.0_0C1A001F", wide("Ann")),
        ("", "__substg1.0_1000001F", wide("Grüße")),
        (to, "__properties_version1.0", number(8, 0x0C15, 2)),
        (to, "__substg1.0_39FE001F", wide("bo@a.example")),
        (file, "__substg1.0_3707001F", wide("a.txt")),
        (file, "__substg1.0_37010102", b"Attached".to_vec()),
        (forwarded, "__substg1.0_3001001F", wide("Earlier")),
        (&inner, "__properties_version1.0", vec![0; 24]),
        (&inner, "__substg1.0_10090102", rtf),
    ];
    let mut message = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for (storage, name, bytes) in streams {
        message.create_storage_all(format!("/{storage}")).unwrap();
        let mut stream = message.create_stream(format!("/{storage}/{name}")).unwrap();
        stream.write_all(&bytes).unwrap();
    }
    let mut workspace = Workspace::new();
    let text = workspace
        .read("m.msg", message.into_inner().into_inner())
        .await;
    assert_has(&text, "From: Ann\nCc: bo@a.example\nSubject: Да\n\nGrüße\n");
    let mail = &workspace.sources[0];
    assert_eq!(
        text_of_member(&workspace, mail, "m.msg/a.txt").await,
        "Attached"
    );
    assert_has(
        &text_of_member(&workspace, mail, "m.msg/Earlier.msg").await,
        "Old news",
    );
}
