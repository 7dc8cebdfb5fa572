use crate::fixtures::{docx, zip};
use crate::workspace::{Workspace, assert_has};

#[tokio::test]
async fn a_word_document_keeps_its_structure_and_drops_deleted_text() {
    let file = docx(
        r#"<w:p><w:pPr><w:pStyle w:val="Heading2"/><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Q&amp;A</w:t></w:r></w:p>
        <w:p><w:r><w:t>Pay in </w:t></w:r><w:del><w:r><w:delText>60</w:delText></w:r></w:del><w:ins><w:r><w:t>30&#8364;</w:t></w:r></w:ins></w:p>
        <w:tbl><w:tr><w:tc><w:p><w:t>a</w:t></w:p></w:tc><w:tc><w:p/></w:tc><w:tc><w:p><w:t>c</w:t></w:p></w:tc></w:tr></w:tbl>"#,
    );
    let text = Workspace::new().read("unnamed", file).await;
    assert_eq!(
        text,
        "[The document has tracked changes. It is shown with them accepted.]\n## Q&A\nPay in 30€\n| a | | c |\n"
    );
}

#[tokio::test]
async fn a_word_document_keeps_the_marks_that_change_its_meaning() {
    let file = docx(
        r#"<w:p><w:r><w:t>10</w:t></w:r><w:r><w:rPr><w:position w:val="8"/></w:rPr><w:t>6</w:t></w:r>
        <w:r><w:t> 10</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>2</w:t></w:r>
        <w:r><w:footnoteReference w:id="4"/></w:r><w:r><w:rPr><w:strike/></w:rPr><w:t>9</w:t><w:t>9</w:t></w:r>
        <w:r><w:rPr><w:strike w:val="0"/></w:rPr><w:t>79</w:t></w:r></w:p>
        <w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p><w:t>Refund</w:t></w:p></w:tc><w:tc><w:p><w:t>70</w:t></w:p></w:tc></w:tr></w:tbl>"#,
    );
    let text = Workspace::new().read("a.docx", file).await;
    assert_eq!(text, "10^6 10^2[^4]~~99~~79\n| Refund | | 70 |\n");
}

#[tokio::test]
async fn clauses_have_the_numbers_that_word_shows() {
    let numbering = r#"<w:numbering><w:abstractNum w:abstractNumId="7">
        <w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="upperRoman"/><w:pStyle w:val="Clause"/><w:lvlText w:val="%1."/></w:lvl>
        <w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>
        <w:lvl w:ilvl="2"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="7"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="7"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>
        </w:numbering>"#;
    let item = |(list, level)| {
        format!(
            r#"<w:p><w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list}"/></w:numPr></w:pPr><w:t>x</w:t></w:p>"#
        )
    };
    let items = [
        (1, 0),
        (1, 1),
        (1, 1),
        (1, 2),
        (1, 0),
        (1, 1),
        (0, 0),
        (1, 99),
        (2, 0),
    ];
    let body = items.map(item).concat()
        + r#"<w:p><w:pPr><w:pStyle w:val="Clause"/></w:pPr><w:t>x</w:t></w:p>"#;
    let file = zip(&[
        ("word/document.xml", &body),
        ("word/numbering.xml", numbering),
    ]);
    assert_eq!(
        Workspace::new().read("a.docx", file).await,
        "IV. x\nIV(a) x\nIV(b) x\n    - x\nV. x\nV(a) x\nx\nx\nI. x\nII. x\n"
    );
}

#[tokio::test]
async fn equations_keep_their_structure() {
    let run = |text: &str| format!("<m:r><m:t>{text}</m:t></m:r>");
    let (one, two, sum) = (run("1"), run("2"), run("a+b"));
    let cases = [
        (
            format!("{two}<m:f><m:num>{one}</m:num><m:den>{two}</m:den></m:f>"),
            "2(1/2)",
        ),
        (
            format!("<m:f><m:num>{sum}</m:num><m:den>{two}</m:den></m:f>"),
            "((a+b)/2)",
        ),
        (
            format!("<m:sSup><m:e>{two}</m:e><m:sup>{two}</m:sup></m:sSup>{one}"),
            "2^2 1",
        ),
        (format!("<m:rad><m:deg/><m:e>{sum}</m:e></m:rad>"), "√(a+b)"),
        (
            format!(r#"<m:d><m:dPr><m:begChr m:val="["/></m:dPr><m:e>{one}</m:e></m:d>"#),
            "[1)",
        ),
        (
            format!(
                r#"<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr><m:sub>{one}</m:sub><m:sup>{two}</m:sup><m:e>{sum}</m:e></m:nary>"#
            ),
            "∑_1^2 a+b",
        ),
    ];
    let body = cases
        .iter()
        .map(|(xml, _)| format!("<w:p><m:oMath>{xml}</m:oMath></w:p>"));
    let text = Workspace::new()
        .read("a.docx", docx(&body.collect::<String>()))
        .await;
    assert_eq!(Vec::from_iter(text.lines()), cases.map(|(_, line)| line));
}

#[tokio::test]
async fn charts_links_choices_and_styles_are_read_from_their_parts() {
    let body = r#"<w:p><w:pPr><w:pStyle w:val="berschrift1"/></w:pPr><w:r><w:t>Titel</w:t></w:r></w:p>
        <w:p><w:r><w:rPr><w:rStyle w:val="Secret"/></w:rPr><w:t>400</w:t></w:r><w:r><w:t>650</w:t></w:r></w:p>
        <w:p><w:r><w:fldChar w:fldCharType="begin"/><w:instrText>HYPERLINK "https://a.example"</w:instrText>
        <w:fldChar w:fldCharType="separate"/><w:t>here</w:t><w:fldChar w:fldCharType="end"/></w:r></w:p>
        <w:p><w:r><w:fldChar w:fldCharType="begin"><w:ddList><w:result w:val="1"/><w:listEntry w:val="S"/><w:listEntry w:val="XL"/>
        </w:ddList></w:fldChar><w:fldChar w:fldCharType="end"/><w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Symbol" w:char="F0B3"/></w:r></w:p>
        <w:p><wp:docPr descr="A door"/><a:blip/><c:chart r:id="c"/></w:p>"#;
    let styles = r#"<w:styles><w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
        <w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style></w:styles>"#;
    let chart = r#"<c:ser><c:tx><c:v>Units</c:v></c:tx>
        <c:cat><c:formatCode>m/d/yyyy</c:formatCode><c:pt idx="0"><c:v>45000</c:v></c:pt><c:pt idx="1"><c:v>West</c:v></c:pt></c:cat>
        <c:val><c:pt idx="1"><c:v>12</c:v></c:pt></c:val></c:ser>"#;
    let file = zip(&[
        ("word/document.xml", body),
        ("word/styles.xml", styles),
        ("word/charts/chart1.xml", chart),
        (
            "word/_rels/document.xml.rels",
            r#"<Relationship Id="c" Type="x/chart" Target="charts/chart1.xml"/>"#,
        ),
    ]);
    assert_has(
        &Workspace::new().read("a.docx", file).await,
        "# Titel\n[hidden: 400]650\n[here](https://a.example)\nXL☑≥\n[Picture: A door]\n\
         [Chart]\n| | Units |\n| 2023-03-15 | |\n| West | 12 |\n",
    );
}

#[tokio::test]
async fn text_that_cannot_be_seen_for_its_colour_or_size_is_marked_as_hidden() {
    let run = |look: &str| format!("<w:r><w:rPr>{look}</w:rPr><w:t>400</w:t></w:r>");
    let colour = |hex: &str| format!(r#"<w:color w:val="{hex}"/>"#);
    let (white, navy) = (
        run(&colour("FFFFFF")),
        r#"<w:shd w:val="clear" w:fill="1F3B5C"/>"#,
    );
    let table = |table: &str, cell: &str| {
        format!(
            "<w:tbl><w:tblPr>{table}</w:tblPr><w:tr><w:tc><w:tcPr>{cell}</w:tcPr><w:p>{white}</w:p></w:tc></w:tr></w:tbl>"
        )
    };
    let hidden = [
        white.clone(),
        run(&colour("F8F8F8")),
        run(r#"<w:sz w:val="2"/>"#),
        run(r#"<w:rStyle w:val="White"/>"#),
        run(&(colour("1F3B5C") + navy)),
        run(&(colour("000000") + r#"<w:highlight w:val="black"/>"#)),
        format!("<w:pPr><w:rPr>{navy}</w:rPr></w:pPr>{white}"),
        table("", navy) + &white,
        table("", ""),
        format!(r#"<wp:anchor behindDoc="1"/><w:br w:type="page"/>{white}"#),
    ];
    let visible = [
        run(&colour("A0A0A0")),
        run(&(colour("FFFFFF") + navy)),
        run(&(r#"<w:rStyle w:val="White"/>"#.to_owned() + &colour("auto"))),
        white.replace("400", " ") + &run(""),
        format!("<w:pPr>{navy}</w:pPr>{white}"),
        format!(r#"<w:pPr><w:pStyle w:val="Dark"/></w:pPr>{white}"#),
        table("", navy),
        table(r#"<w:tblStyle w:val="Dark"/>"#, ""),
        format!("<w:txbxContent><w:p>{white}</w:p></w:txbxContent>"),
        format!(r#"<w:background w:color="000000"/>{white}"#),
        format!(r#"<wp:anchor behindDoc="1"/>{white}"#),
    ];
    let styles = format!(
        r#"<w:styles><w:style w:styleId="White">{}</w:style><w:style w:styleId="Dark">{navy}</w:style></w:styles>"#,
        colour("FFFFFF")
    );
    for (paragraphs, marks) in [(&hidden[..], 1), (&visible[..], 0)] {
        for paragraph in paragraphs {
            let body = format!("<w:p>{paragraph}</w:p>");
            let file = zip(&[
                ("word/document.xml", body.as_str()),
                ("word/styles.xml", styles.as_str()),
            ]);
            let text = Workspace::new().read("a.docx", file).await;
            assert_has(&text, "400");
            assert_eq!(text.matches("[hidden: ").count(), marks, "{paragraph}");
        }
    }
}

#[tokio::test]
async fn clause_numbers_hold_through_deletions_text_boxes_and_list_styles() {
    let numbering = r#"<w:numbering>
        <w:abstractNum w:abstractNumId="1"><w:numStyleLink w:val="Articles"/></w:abstractNum>
        <w:abstractNum w:abstractNumId="2"><w:styleLink w:val="Articles"/>
        <w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="Article %1"/></w:lvl>
        <w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="decimalZero"/><w:isLgl/><w:lvlText w:val="Section %1.%2"/></w:lvl>
        </w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num></w:numbering>"#;
    let clause = |level: u8, mark: &str, runs: &str| {
        format!(
            r#"<w:p><w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr><w:rPr>{mark}</w:rPr></w:pPr>{runs}</w:p>"#
        )
    };
    let text_box = "<w:r><w:txbxContent><w:p><w:t>Draft</w:t></w:p></w:txbxContent></w:r>";
    let body = [
        clause(0, "", "<w:t>Terms</w:t>"),
        clause(
            1,
            "",
            "<w:del><w:delText>Old</w:delText></w:del><w:t>Price</w:t>",
        ),
        clause(1, "<w:del/>", "<w:del><w:delText>Gone</w:delText></w:del>"),
        clause(1, "", &format!("{text_box}<w:t>Notice</w:t>")),
        clause(1, "<w:del/>", "<w:t>Payment is due </w:t>"),
        clause(1, "", "<w:t>in May</w:t>"),
        clause(1, "", "<w:t>Law</w:t>"),
    ];
    let file = zip(&[
        ("word/document.xml", &body.concat()),
        ("word/numbering.xml", numbering),
    ]);
    assert_has(
        &Workspace::new().read("a.docx", file).await,
        "\nArticle I Terms\nSection 1.01 Price\nDraft\nSection 1.02 Notice\n\
        Section 1.03 Payment is due in May\nSection 1.04 Law\n",
    );
}

#[tokio::test]
async fn emoji_and_an_embedded_web_archive_are_read() {
    let body = r#"<w:p><w:r><mc:AlternateContent><mc:Choice><w16se:symEx w16se:font="Segoe UI Emoji" w16se:char="2705"/></mc:Choice>
        <mc:Fallback><w:t>✅</w:t></mc:Fallback></mc:AlternateContent></w:r></w:p><w:altChunk r:id="page"/>"#;
    let relationships = r#"<Relationships><Relationship Id="page" Type="http://example.com/aFChunk" Target="/word/page.mht"/></Relationships>"#;
    let page = "MIME-Version: 1.0\nContent-Type: multipart/related; boundary=\"b\"\n\n--b\n\
        Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n\
        <p class=3D\"due\">Pay 30 =E2=82=AC</p>\n--b--\n";
    let file = zip(&[
        ("word/document.xml", body),
        ("word/_rels/document.xml.rels", relationships),
        ("word/page.mht", page),
    ]);
    assert_eq!(
        Workspace::new().read("a.docx", file).await,
        "✅\n[Embedded document]\nPay 30 €\n"
    );
}
