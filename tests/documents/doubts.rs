//! Rows and values that are easy to get wrong: each is read right, or the query says what is in doubt.

use serde_json::{Value, json};
use turnwire::documents::QueryRequest;

use crate::workspace::{Workspace, assert_has};

async fn query(csv: impl AsRef<[u8]>, sql: &str) -> String {
    let mut workspace = Workspace::new();
    workspace.add("t.csv", csv);
    workspace.query(sql).await
}

#[tokio::test]
async fn a_plain_summary_row_is_left_out_and_named() {
    let rows = "2026-02-01,Shop,10\n2026-02-02,Rent,20\n";
    for (file, named) in [
        (
            format!("{rows}\nClosing balance,,4800\n"),
            "Closing balance | 4800",
        ),
        (
            format!("{rows}2026-02-28,Closing balance,4800\n"),
            "Closing balance | 4800",
        ),
        (
            format!("Opening balance,,4800\n{rows}"),
            "Opening balance | 4800",
        ),
        (
            format!("2026-01-31,Beginsaldo,4800\n{rows}"),
            "Beginsaldo | 4800",
        ),
        (
            format!("{rows}2026-02-28,Current balance,4800\n"),
            "Current balance | 4800",
        ),
        (format!("{rows}Loppusaldo,,4800\n"), "Loppusaldo | 4800"),
        (format!("{rows},,30\n"), "\"30\" (row 4)"),
        (format!("{rows},Total (EUR),30\n"), "Total (EUR) | 30"),
        (
            rows.replace("10\n", "10\n,Shop total,10\n"),
            "Shop total | 10",
        ),
    ] {
        let result = query(
            format!("day,text,amount\n{file}"),
            "SELECT sum(amount), max(day) FROM t",
        )
        .await;
        assert_has(&result, "\n30,2026-02-02\n");
        assert_has(&result, named);
    }
}

#[tokio::test]
async fn a_row_that_only_may_be_a_summary_is_kept_and_named() {
    for (rows, sum, note) in [
        (
            "Shell,10\nTotal Energies,5\nBP,1\n",
            16,
            "first \"Total Energies | 5\"",
        ),
        ("a,1\nb,5\nAverage,3\n", 9, "Average | 3"),
        ("Account balance,90\na,1\nb,5\n", 96, "Account balance | 90"),
        (
            "a,1\nb,2\nc,4\nYhteensä,7\n",
            14,
            "The last row, rowid 4, holds the sum",
        ),
        (
            "a,1\nb,2\nc,4\n\nNet position,90\n",
            97,
            "An empty row sets off \"Net position | 90\"",
        ),
    ] {
        let result = query(format!("name,amount\n{rows}"), "SELECT sum(amount) FROM t").await;
        assert_has(&result, &format!("\n{sum}\n"));
        assert_has(&result, note);
    }
}

#[tokio::test]
async fn tables_under_each_other_stay_apart() {
    let first = "product,units\nbolt,10\nnut,20\npin,35\n";
    for (second, line_break) in [
        ("\nemployee,salary\nAnn,5000\n", "\n"),
        ("\n\nSalaries\nemployee,salary\nAnn,5000\n", "\r\n"),
        ("\nemployee,salary\nAnn,5000\n", "\r\r\n"),
        ("Total,65\n\nLast year\nproduct,units\nAnn,5000\n", "\n"),
        ("\nemployee,2023,2024\nAnn,5000,1\n", "\n"),
    ] {
        let file = format!("{first}{second}").replace('\n', line_break);
        let result = query(&file, "SELECT sum(units) FROM t").await;
        assert_has(&result, "\n65\n");
        assert_has(
            &result,
            "several tables: t (from row 1, 3 rows), t__2 (from row",
        );
        assert_has(&query(&file, "SELECT * FROM t__2").await, "\nAnn,5000");
    }
    let beside = query(
        "product,units,,employee,salary\nbolt,10,,Ann,5000\nnut,20,,,\n",
        "SELECT count(*) FROM t",
    )
    .await;
    assert_has(&beside, "Columns D:E stand apart");
}

#[tokio::test]
async fn arithmetic_on_text_or_dates_is_never_silent() {
    let file = "day,name,fee,n\n2024-01-02,Ann,waived,1\n2024-01-03,Bob,about 1200,2\n2024-01-04,Cy,open,3\n";
    for (sql, warns) in [
        ("SELECT sum(fee) FROM t", true),
        ("SELECT n * t.\"fee\" FROM t", true),
        ("SELECT avg(coalesce((fee), 0)) FROM t", true),
        (
            "SELECT sum(CASE WHEN n > 1 THEN fee ELSE 0 END) FROM t",
            true,
        ),
        (
            "WITH x AS (SELECT fee AS f FROM t) SELECT total(f) FROM x",
            true,
        ),
        (
            "WITH x(f) AS (SELECT fee FROM t) SELECT sum(f) FROM x",
            true,
        ),
        ("SELECT CAST(fee AS REAL) FROM t", true),
        ("SELECT name FROM t WHERE fee >= 100", true),
        ("SELECT max(day) - min(day) FROM t", true),
        (
            "SELECT name, fee, sum(n) FROM t GROUP BY name -- fee + 1",
            false,
        ),
        (
            "SELECT sum(CASE WHEN fee = 'open' THEN n END), sum(length(name)), count(fee) * 2 FROM t",
            false,
        ),
        (
            "SELECT julianday(max(day)) - julianday(min(day)) FROM t WHERE day >= '2024'",
            false,
        ),
    ] {
        let result = query(file, sql).await;
        assert_eq!(
            (result.contains("Warning"), result.starts_with("error")),
            (warns, false),
            "{sql}\n{result}"
        );
    }
}

#[tokio::test]
async fn values_keep_their_meaning() {
    for (file, rows) in [
        ("price\n1200円\n2300円\n", "\n1200\n2300\n"),
        (
            "month,n\nSep-23,1\nMarch 2024,2\n",
            "\n2023-09-01,1\n2024-03-01,2\n",
        ),
        ("sku,n\nSET-10,1\nSET-11,2\n", "\nSET-10,1\n"),
        ("no,n\n1.1,a\n1.9,b\n1.10,c\n", "\n1.10,c\n"),
        ("version,n\n2.10,a\n1.3,b\n", "\n2.10,a\n"),
        ("price,n\n4.5,a\n12.50,b\n", "\n12.5,b\n"),
        (
            "orderDate,salary\n45000,45000\n45000.5,46000\n",
            "\n2023-03-15 12:00:00,46000\n",
        ),
        (
            "id,item,n\n1,\"pipe 5\\\", steel\",10\n",
            "\n1,\"pipe 5\"\", steel\",10\n",
        ),
        ("id,path,n\n1,\"C:\\\",10\n", "\n1,C:\\,10\n"),
        ("id\ttitle\n1\t\"Heroes\n2\tRain\n3\t12\"\n", "\n2,Rain\n"),
        (
            "\"id\",\"tags\",\"n\",\"x\"\n\"1\",\"a;b;c\",\"5\"\n\"2\",\"a;b;c\",\"6\"\n",
            "\n1,\"a;b;c\",5,\n",
        ),
    ] {
        assert_has(&query(file, "SELECT * FROM t").await, rows);
    }
}

#[tokio::test]
async fn an_assumed_encoding_and_a_stray_quote_are_named() {
    assert_has(
        &query(b"city,n\nGen\xe8ve,1\n", "SELECT sum(n) FROM t").await,
        "was read as windows-125",
    );
    let stray = "id,title\n1,\"Heroes\n2,Rain\n3,12\" mix\n";
    assert_has(
        &query(stray, "SELECT count(*) FROM t").await,
        "A quotation mark in line 2",
    );
}

#[tokio::test]
async fn the_model_can_say_how_to_read_a_sheet() {
    let mut workspace = Workspace::new();
    let source = workspace.add(
        "t.csv",
        "Report\n\nx,firm,n,,y\n1,Shell,5,,9\n2,BP,6,,9\n,Total,11,,\n",
    );
    let read = async |mut definition: Value| {
        definition["file"] = json!("t.csv");
        let sql = format!("SELECT * FROM {}", definition["name"].as_str().unwrap());
        let definitions = vec![(source.clone(), serde_json::from_value(definition).unwrap())];
        let request = QueryRequest {
            definitions,
            ..QueryRequest::new(sql)
        };
        let output = workspace.documents.query(&workspace.sources, request).await;
        output.map_or_else(|error| error.to_string(), |output| output.text)
    };
    for (definition, result) in [
        (
            json!({"name": "t", "range": "B3:C6"}),
            "firm,n\nShell,5\nBP,6\nTotal,11\n[3 rows]",
        ),
        (
            json!({"name": "u", "range": "B3:C"}),
            "firm,n\nShell,5\nBP,6\n[2 rows]",
        ),
        (
            json!({"name": "u", "range": "b5:c5", "header_row": 3}),
            "firm,n\nBP,6\n[1 row]",
        ),
        (
            json!({"name": "u", "range": "B4:C4", "header_row": 0}),
            "column_1,column_2\nShell,5\n[1 row]",
        ),
        (json!({"name": "u", "range": "B0:?"}), "is no range"),
        (json!({"name": "u", "header_row": 2}), "row 2 is empty"),
        (json!({"name": "u", "range": "A50:B60"}), "no cells match"),
    ] {
        assert_has(&read(definition).await, result);
    }
}

#[tokio::test]
async fn an_assumed_century_and_an_offset_show_with_the_query() {
    for (rows, note) in [
        ("01/02/49\n13/01/30\n", "from 1950 to 2049"),
        ("2024-03-31 21:30:00 -0500\n", "give UTC"),
    ] {
        assert_has(
            &query(format!("day\n{rows}"), "SELECT day FROM t").await,
            note,
        );
    }
}

#[tokio::test]
async fn rows_that_add_up_others_are_named_whatever_they_are_called() {
    let statement = "account,n,feb\nGoods,100,110\nServices,50,60\nRevenue,150,170\nRent,20,20\nWages,70,75\nExpenses,90,95\nNet,60,75\n";
    for (file, expected) in [
        (statement, "rowid 3, 6 hold the sum"),
        (
            "region,n\nAll regions,600\nNorth,100\nSouth,200\nWest,300\n",
            "The first row holds the sum",
        ),
        (
            "region,city,n\nNorth,A,100\nNorth,B,200\nNorth,All,300\nSouth,C,50\nSouth,D,70\nSouth,All,120\n",
            "\n420\n",
        ),
        (
            ",day,number,n\nAlpha,,,\n,2026-01-15,1,100\n,2026-01-16,2,50\nTotal for Alpha,,,150\nBeta,,,\n,2026-01-17,3,70\nTotal for Beta,,,70\nTOTAL,,,220\n",
            "\n220\n",
        ),
    ] {
        assert_has(&query(file, "SELECT sum(n) FROM t").await, expected);
    }
    let by_chance = "item,n,m\na,1,2\nb,1,3\nc,2,5\nd,9,1\n";
    let result = query(by_chance, "SELECT sum(n) FROM t").await;
    assert!(!result.contains("the sum of"), "{result}");
}

#[tokio::test]
async fn a_real_row_with_the_word_total_stays() {
    for (file, sum) in [
        (
            "item,n,price\nSoap,1,3.5\nMilk,1,1.2\nColgate Total,2,4.1\nTea,1,2\n",
            5,
        ),
        (
            "day,payee,n,memo\n2026-01-14,Rent,-500,a\n2026-01-15,Pay,900,b\n2026-01-16,TOTAL,-60,\n2026-01-17,Cafe,-4,c\n",
            336,
        ),
    ] {
        assert_has(
            &query(file, "SELECT sum(n) FROM t").await,
            &format!("\n{sum}\n"),
        );
    }
}

#[tokio::test]
async fn years_and_titles_in_a_header_leave_each_column_its_name() {
    for (file, rows) in [
        (
            "product,2023,2024\nA,1500,2100\nB,900,950\n",
            "product,2023,2024\nA,1500,2100\n",
        ),
        (
            "region,2025,,2026,\n,units,sales,units,sales\nN,1,10,2,20\nS,3,30,4,40\n",
            "region,2025 units,2025 sales,2026 units,2026 sales\nN,1,",
        ),
        (
            "In millions,,,First half\n,Sales,Profit,Depreciation\nNA,100,20,-3\nEU,90,15,-4\n",
            ",Depreciation First half\n",
        ),
    ] {
        assert_has(&query(file, "SELECT * FROM t").await, rows);
    }
}

#[tokio::test]
async fn a_column_named_end_may_stand_in_a_case() {
    let file = "x,start,end\n1,2026-01-14,2026-02-14\n";
    let sql = "SELECT CASE WHEN x THEN coalesce(end, start) ELSE start END AS day FROM t";
    assert_has(&query(file, sql).await, "day\n2026-02-14\n");
}

#[tokio::test]
async fn the_price_of_an_article_is_a_number() {
    let file = "item,Article price\na,9.90\nb,10.50\n";
    let sql = r#"SELECT item FROM t ORDER BY "Article price" DESC"#;
    assert_has(&query(file, sql).await, "item\nb\na\n");
}

#[tokio::test]
async fn a_late_or_single_cell_does_not_change_what_the_others_mean() {
    let late_quote = format!(
        "id, name, amount\n{}2, \"Smith, John\", 5\n",
        "1, Ann, 1\n".repeat(8000)
    );
    let merged_date = "<table><tr><th>who<th>day<th>amount<tr><td rowspan=2>Ann<td rowspan=2>15.03.2024<td>10<tr><td>20</table>";
    for (name, file, sql, expected) in [
        (
            "t.csv",
            "Name;Betrag\nA;1.200\nB;950,50\nC;300\n;2.450,50\n",
            "SELECT sum(Betrag) * 2 FROM t",
            "4901",
        ),
        (
            "t.csv",
            "due,n\n05.03.2024,1\n17.04.2024,2\nMarch 2024,3\n",
            "SELECT min(due) FROM t",
            "2024-03-01",
        ),
        (
            "t.csv",
            "Store,Day 1\nA,12000\nB,18000\n",
            "SELECT sum([Day 1]) FROM t",
            "30000",
        ),
        (
            "t.csv",
            &late_quote,
            "SELECT name || '!' FROM t WHERE amount = 5",
            "Smith, John!",
        ),
        (
            "t.xls",
            merged_date,
            "SELECT day || '!' FROM t WHERE amount = 20",
            "2024-03-15!",
        ),
        (
            "t.json",
            r#"[{"score":5},{"score":null},{"score":7}]"#,
            "SELECT count(*) * 1111 FROM t",
            "3333",
        ),
    ] {
        let mut workspace = Workspace::new();
        workspace.add(name, file);
        assert_has(&workspace.query(sql).await, expected);
    }
}

#[tokio::test]
async fn a_sum_belongs_to_its_own_table_and_a_long_id_stays_whole() {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write_row(0, 0, ["item", "n", "", "who", "id"])
        .unwrap();
    sheet.write_column(1, 1, [1, 2]).unwrap();
    sheet.write_formula(3, 1, "=SUM(B2:B3)").unwrap();
    sheet.write_column(1, 3, ["a", "b", "c", "d"]).unwrap();
    let ids = [5.0, 6.0, 7.0, 8.0].map(|last| 1_234_567_890_123_450.0 + last);
    sheet.write_column(1, 4, ids).unwrap();
    let mut workspace = Workspace::new();
    let source = workspace.add("t.xlsx", workbook.save_to_buffer().unwrap());
    let definition = json!({"file": "t.xlsx", "name": "people", "range": "D1:E5"});
    let request = QueryRequest {
        definitions: vec![(source, serde_json::from_value(definition).unwrap())],
        ..QueryRequest::new("SELECT * FROM people")
    };
    let output = workspace.documents.query(&workspace.sources, request).await;
    assert_has(
        &output.unwrap().text,
        "c,1234567890123457\nd,1234567890123458\n[4 rows]",
    );
}
