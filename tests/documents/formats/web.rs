use crate::fixtures::zip;
use crate::workspace::Workspace;

#[tokio::test]
async fn a_web_page_becomes_compact_markdown() {
    let cases = [
        (
            "<style>p{}</style><script>run()</script><h1>Terms</h1><p>Fish &amp;\n chips",
            "# Terms\n\nFish & chips",
        ),
        (
            "<ol start=4><li><p>a<ul><li>b</ul><li><a href=/x> c</a></ol>",
            "4. a\n  - b\n5. [c](/x)",
        ),
        (
            "10<sup>2</sup> on the 1<sup>st</sup>, <del>9</del>7",
            "10^2 on the 1st, ~~9~~7",
        ),
        (
            "<div style='display:flex'><span>Qty 2</span><span>19<b style='vertical-align:super'>99</b></span></div>",
            "Qty 2 19^99",
        ),
        (
            "<style>.old{display:none}</style>Now <b class=old>a</b><i hidden>b</i>c",
            "Now [hidden text left out]c",
        ),
        (
            "<input value=17><select><option>S<option selected>XL</select><input type=checkbox checked>",
            "[17] [XL] ☒",
        ),
        (
            "<table><tr><th>A<th>B<th>C<tr><td rowspan=2>a|b<td colspan=2>1<br>2<tr><td><td>3</table>",
            "| A | B | C |\n|---|---|---|\n| a\\|b | 1<br>2 | |\n| | | 3 |",
        ),
        (
            "<table><tr><td>Hello<td><table><tr><td>Tea<td>5</table></table>",
            "Hello\n\n| Tea | 5 |",
        ),
        (
            "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> <img alt='A door'>",
            "(1/2) [Picture: A door]",
        ),
        (
            "<math><mfenced><mn>1</mn><mn>2</mn></mfenced></math>",
            "(1, 2)",
        ),
        (
            "<style>.s{font-family:Symbol}</style>5 <span class=s>m</span>g",
            "5 μg",
        ),
    ];
    let mut workspace = Workspace::new();
    for (page, expected) in cases {
        assert_eq!(workspace.read("a.html", page).await.trim_end(), expected);
    }
}

#[tokio::test]
async fn a_book_is_read_in_the_order_of_its_chapters() {
    let package = r#"<package><dc:title>Tales</dc:title><item id="a" href="a.xhtml"/><item id="b" href="b%201.xhtml"/>
        <itemref idref="b"/><itemref idref="a"/></package>"#;
    let book = zip(&[
        ("mimetype", "application/epub+zip"),
        (
            "META-INF/container.xml",
            r#"<rootfile full-path="book/list.opf"/>"#,
        ),
        ("book/list.opf", package),
        (
            "book/a.xhtml",
            "<html><head><title/></head><body><p>Second</p></body></html>",
        ),
        ("book/b 1.xhtml", "<p>First</p>"),
    ]);
    let text = Workspace::new().read("a.epub", book).await;
    assert_eq!(text, "Tales\n\nFirst\n\nSecond\n\n");
}

#[tokio::test]
async fn a_heading_keeps_the_number_of_its_list_item() {
    let page = r#"<ol start="4"><li><h3>Termination</h3>At will.</li></ol>"#;
    assert_eq!(
        Workspace::new().read("a.html", page).await,
        "4. ### Termination\n\nAt will.\n"
    );
}
