use rust_xlsxwriter::{Format, Workbook};

use crate::fixtures::{utf16, windows_1252, xlsx};
use crate::workspace::{Workspace, assert_has};

const CLEAN: &str =
    "customer,zip,day,amount\nMüller,01067,2024-03-05,1234.5\nJosé,80331,2024-12-25,-7\n";

async fn all_of(bytes: impl AsRef<[u8]>) -> (String, String) {
    let mut workspace = Workspace::new();
    workspace.add("t.csv", bytes);
    let result = workspace.query("SELECT * FROM t").await;
    let rows = result.split('[').next().unwrap().to_owned();
    (rows, workspace.describe().await)
}

#[tokio::test]
async fn files_as_people_save_them_give_the_same_rows() {
    let german = "customer;zip;day;amount\r\nMüller;01067;05.03.2024;1.234,50 €\r\nJosé;80331;25.12.2024;-7,00 €\r\n";
    let american = "customer,zip,day,amount\nMüller,=\"01067\",3/5/2024,\"$1,234.50\"\nJosé,80331,12/25/2024,($7.00)";
    let variants: [Vec<u8>; 16] = [
        CLEAN.replace("amount\n", "amount\n,,-,-\n").into(),
        CLEAN.into(),
        format!("```csv\n{CLEAN}```\n").into(),
        CLEAN.replace("amount\n", "amount\n,,-,$\n").into(),
        CLEAN
            .replace("amount\n", "amount\n--------,---,---,------\n")
            .into(),
        CLEAN.replace("Müller", "Müller\0").into(),
        american.into(),
        windows_1252(german),
        utf16(&CLEAN.replace(',', "\t")),
        format!("sep=;\r\n{german}").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace(',', " , ").into(),
        CLEAN.replace('\n', ",,\n,,,,,\n\n").into(),
        format!("Sales report,,,\nAccount:,4711,,\n\n{CLEAN}").into(),
        format!("{CLEAN}Total,,,1227.5\n\nSource: the shop\n").into(),
        CLEAN
            .replace("José", "customer,zip,day,amount\nJosé")
            .into(),
    ];
    for variant in variants {
        let (rows, description) = all_of(&variant).await;
        assert_eq!(rows, CLEAN, "{}", String::from_utf8_lossy(&variant));
        assert_has(
            &description,
            "Table t (t.csv; 2 rows): customer TEXT, zip TEXT, day DATE, amount REAL",
        );
    }
}

#[tokio::test]
async fn what_is_ambiguous_stays_text_and_each_query_is_told() {
    let mut workspace = Workspace::new();
    workspace.add(
        "t.csv",
        "id;day;weight;price;paid\n1;01/02/2024;1.234;$5;3\n2;03/04/2024;2.500;€6;soon\n",
    );
    let description = workspace.describe().await;
    assert_has(
        &description,
        "id INTEGER, day TEXT, weight TEXT, price TEXT, paid TEXT",
    );
    assert_has(
        &description,
        r#"Column day stays text: "01/02/2024" is ambiguous"#,
    );
    assert_has(&description, "Column price stays text: it mixes $ and €");
    assert_has(
        &description,
        r#"Column paid stays text: most cells are numbers or dates, but not "soon""#,
    );
    assert_has(
        &workspace.query("SELECT sum(weight) FROM t").await,
        r#""1.234" is ambiguous"#,
    );
    assert_has(
        &workspace.query("SELECT count(*) FROM t").await,
        "it mixes $ and €",
    );
}

#[tokio::test]
async fn another_column_settles_a_doubt() {
    let (rows, description) =
        all_of("units;price;ordered;paid\n1.234;2,5;01/02/2024;13/02/2024\n").await;
    assert_eq!(
        rows,
        "units,price,ordered,paid\n1234,2.5,2024-02-01,2024-02-13\n"
    );
    assert_has(
        &description,
        r#"Column units assumes a decimal comma in cells such as "1.234""#,
    );
}

#[tokio::test]
async fn odd_shapes_lose_no_data() {
    for (saved, read) in [
        (
            "card,n\n4111111111111111111,N/A\n2,5\n",
            "card,n\n4111111111111111111,\n2,5\n",
        ),
        ("a,A,,\"b\nc\"\nw,x,y,z\n", "a,A_2,column_3,b c\nw,x,y,z\n"),
        ("Ann,3\nBob,4\n", "column_1,column_2\nAnn,3\nBob,4\n"),
        (
            "region,2023,2024\nNorth,5,6\n",
            "region,2023,2024\nNorth,5,6\n",
        ),
        (",name\n0,Ann\n1,Bob\n", "column_1,name\n0,Ann\n1,Bob\n"),
        ("a,b\n1\n2,3,4\n5,6\n", "a,b,column_3\n1,,\n2,3,4\n5,6,\n"),
        (
            "name,n\nAnn,soon\nBob,4\nCy,5\n",
            "name,n\nAnn,soon\nBob,4\nCy,5\n",
        ),
        ("amount\n1,5\n2,25\n", "amount\n1.5\n2.25\n"),
        ("a,b\n", "a,b\n"),
        (
            "n, note\n1, \"late, \"\"but\"\",  paid\"\n",
            "n,note\n1,\"late, \"\"but\"\",  paid\"\n",
        ),
        (
            "item,Price,\n,net,gross\nTea,10,12\n",
            "item,Price net,Price gross\nTea,10,12\n",
        ),
        (
            "task,done\nShop,yes\nCall the plumber: the sink leaks,\n",
            "task,done\nShop,yes\nCall the plumber: the sink leaks,\n",
        ),
        ("n,item\n1,Tea\nAll prices are net\n", "n,item\n1,Tea\n"),
        (
            ",zip\nA,01067\nB,80331\n",
            "column_1,zip\nA,01067\nB,80331\n",
        ),
    ] {
        assert_eq!(all_of(saved).await.0, read);
    }
}

#[tokio::test]
async fn a_quote_that_swallows_the_rest_of_the_file_is_an_error() {
    let (rows, description) = all_of("a,b\n1,2\n3,\"4\n5,6\n").await;
    assert_has(
        &rows,
        "a quotation mark in the row at line 3 is never closed",
    );
    assert!(description.starts_with("t.csv: the file is damaged"));
}

#[tokio::test]
async fn sheets_are_tables() {
    let mut workbook = Workbook::new();
    let orders = workbook.add_worksheet().set_name("Q1 orders").unwrap();
    orders.write(0, 1, "Orders of the quarter").unwrap();
    orders.write_row(2, 1, ["item", "weight"]).unwrap();
    orders
        .write_with_format(3, 1, 7, &Format::new().set_num_format("000"))
        .unwrap()
        .write(3, 2, 1.234)
        .unwrap();
    workbook.add_worksheet();
    workbook
        .add_worksheet()
        .set_name("Notes")
        .unwrap()
        .write(0, 0, "note")
        .unwrap();
    let mut workspace = Workspace::new();
    workspace.add("book.xlsx", workbook.save_to_buffer().unwrap());
    let far = r#"<row r="1"><c r="A1" t="s"><v>0</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>"#;
    workspace.add("far.xlsx", xlsx(false, far, "x"));

    let description = workspace.describe().await;
    assert_has(
        &description,
        "Table book__Q1_orders (book.xlsx, sheet Q1 orders; 1 row): item TEXT, weight REAL",
    );
    assert_has(&description, "Table far (far.xlsx, sheet Data; 1 row)");
    assert_has(
        &workspace.query("SELECT * FROM book__q1_orders").await,
        "007,1.234\n",
    );
    assert_has(
        &workspace.query("SELECT * FROM book").await,
        "Tables: book__Q1_orders, book__Notes, far.",
    );
}

#[tokio::test]
async fn what_may_be_serial_dates_is_pointed_out_with_a_way_to_read_it() {
    let mut workspace = Workspace::new();
    workspace.add("t.csv", "Due\n45000\n");
    assert_has(
        &workspace.describe().await,
        "serial dates, which date(x + 2415018.5) converts",
    );
    assert_has(
        &workspace.query("SELECT date(Due + 2415018.5) FROM t").await,
        "2023-03-15",
    );
}

#[tokio::test]
async fn a_plain_table_has_no_notes() {
    let (_, description) = all_of("id,name\n1,Ann\n2,Bob\n3,Cy\n").await;
    assert_eq!(description.lines().count(), 1, "{description}");
}

#[tokio::test]
async fn the_sums_under_an_invoice_are_no_items() {
    let items = "item,qty,price,amount\nTea,2,5,10\nCup,1,90,90\n";
    let (rows, description) = all_of(format!("{items},,Net,100\n,,VAT 19%,19\n,,Due,119\n")).await;
    assert_eq!(rows, items);
    assert_has(&description, "Net | 100 / VAT 19% | 19 / Due | 119");
}

#[tokio::test]
async fn cells_that_a_spreadsheet_program_would_fill_are_pointed_out() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["region", "amount"]).unwrap();
    sheet
        .merge_range(1, 0, 2, 0, "North", &Format::new())
        .unwrap();
    sheet.write_column(1, 1, [5, 6]).unwrap();
    let uncalculated = r#"<row r="1"><c r="A1" t="s"><v>0</v></c></row><row r="2"><c r="A2"><f>1+1</f><v/></c></row>"#;
    for (file, caveat) in [
        (
            workbook.save_to_buffer().unwrap(),
            "merged over several rows, such as A2:A3",
        ),
        (
            xlsx(false, uncalculated, "n"),
            "that in A2 were saved without their results",
        ),
    ] {
        let mut workspace = Workspace::new();
        assert_has(&workspace.read("t.xlsx", file).await, caveat);
        assert_has(&workspace.query("SELECT * FROM t").await, caveat);
    }
}
