//! Tests of the parsers, by example and on seeded random input.

use chrono::NaiveDate;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::NamedTempFile;

use super::date::{Moment, Order, is_iso_date};
use super::names::quoted;
use super::number::{Mark, Number, plain_number};
use super::{LoadTables, TableFile};
use crate::documents::error::{DocumentError, Result};
use crate::documents::format::{Format, Input};
use crate::documents::worker::Job;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases,
        ..Default::default()
    }
}

/// The rows of the table, after SQLite has checked the whole file.
fn checked_rows(file: &NamedTempFile, table: &str) -> Vec<Vec<Value>> {
    let database = Connection::open(file.path()).unwrap();
    let verdict: String = database
        .query_row("PRAGMA integrity_check", (), |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
    let mut select = database
        .prepare(&format!("SELECT * FROM {}", quoted(table)))
        .unwrap();
    let width = select.column_count();
    let rows = select.query_map((), |row| (0..width).map(|index| row.get(index)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

fn load(csv: &str) -> Result<Vec<Vec<Value>>> {
    let (input, output) = (NamedTempFile::new()?, NamedTempFile::new()?);
    std::fs::write(&input, csv)?;
    let job = LoadTables {
        input: Input {
            path: input.path().to_owned(),
            format: Format::Delimited,
        },
        table: "t".into(),
        selection: None,
        output: output.path().to_owned(),
    };
    let Some(table) = job.run()?.into_iter().next() else {
        return Ok(Vec::new());
    };
    let rows = checked_rows(&output, "t");
    assert_eq!(rows.len() as u64, table.rows);
    Ok(rows)
}

fn grouped(cents: i64, thousands: &str, decimal: char) -> String {
    let digits = (cents.abs() / 100).to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    let sign = if cents < 0 { "-" } else { "" };
    format!(
        "{sign}{}{decimal}{:02}",
        groups.join(thousands),
        cents.abs() % 100
    )
}

fn iso(text: &str, order: Order) -> Option<String> {
    Moment::parse(text, order).map(|moment| moment.iso(moment.has_time()))
}

#[test]
fn numbers_are_read_as_people_write_them() {
    for (text, value) in [
        ("$1,234.50", 1234.5),
        ("-$5", -5.0),
        ("$-5", -5.0),
        ("($1,200.00)", -1200.0),
        ("$ (12.50)", -12.5),
        ("12.50-", -12.5),
        ("−3", -3.0),
        ("1'234.5 CHF", 1234.5),
        ("EUR 7", 7.0),
        ("12,34,567", 1_234_567.0),
        ("12.3%", 0.123),
        (".5", 0.5),
        ("１，２３４．５", 1234.5),
        ("1,200 kg", 1200.0),
        ("+5", 5.0),
        ("1.5E+3", 1500.0),
        ("0.30000000000000004", 0.1 + 0.2),
    ] {
        assert_eq!(
            Number::parse(text, Mark::Point).map(|n| n.value),
            Some(value),
            "{text}"
        );
    }
}

#[test]
fn codes_are_not_numbers() {
    let codes =
        "007 1234567890123456 +4915112345678 12E3 CAD100 1,23 1.2.3 0,123 5kg 1-2 --5 1e+999 inf";
    for code in codes.split(' ') {
        assert_eq!(Number::parse(code, Mark::Point), None, "{code}");
    }
}

#[test]
fn dates_are_read_as_people_write_them() {
    for (text, expected) in [
        ("3/4/24 1:05 PM", Some("2024-03-04 13:05:00")),
        ("3/4/2024 12:00:00 AM", Some("2024-03-04")),
        ("03.04.2024", Some("2024-04-03")),
        ("Tuesday, March 5th, 2024", Some("2024-03-05")),
        ("5. März 2024", Some("2024-03-05")),
        ("2024年3月5日", Some("2024-03-05")),
        ("2024-03-05T10:00:00.250Z", Some("2024-03-05 10:00:00.25")),
        (
            "2024-03-05 10:00:00 +0530",
            Some("2024-03-05 10:00:00+05:30"),
        ),
        ("2024-02-30", None),
        ("1.2.10", None),
        ("March 2024", Some("2024-03-01")),
        ("Mar 24", None),
    ] {
        assert_eq!(iso(text, Order::MonthFirst).as_deref(), expected, "{text}");
    }
}

#[test]
fn a_late_cell_changes_the_type_of_its_whole_column() {
    let csv = format!("code,amount\n{}007,0.5\n", "1,2\n".repeat(3000));
    let rows = load(&csv).unwrap();
    assert_eq!(rows[0], [Value::Text("1".into()), Value::Real(2.0)]);
    assert_eq!(rows[3000], [Value::Text("007".into()), Value::Real(0.5)]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_way_of_saving_a_table_gives_the_same_rows(
        rows in prop::collection::vec(("x[a-zé,;\"\n ]{0,8}x", -999_999_999..999_999_999i64, 0..20_000u64), 1..20),
        delimiter in prop::sample::select(&b",;\t|"[..]),
        (thousands, decimal) in prop::sample::select(&[("", '.'), (",", '.'), ("", ','), (".", ','), ("\u{a0}", ','), ("'", '.')][..]),
        date_format in prop::sample::select(&["%Y-%m-%d", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%Y", "%B %-d, %Y"][..]),
        title in prop::sample::select(&["", "\u{feff}", "Sales report\n\n", "Sales, by day\r\nMade on 2024-01-05\r\n"][..]),
    ) {
        let mut csv = csv::WriterBuilder::new().delimiter(delimiter).from_writer(title.as_bytes().to_vec());
        csv.write_record([" name ", "amount", "day"]).unwrap();
        let mut expected = Vec::new();
        for (name, cents, days) in rows {
            let day = NaiveDate::default() + chrono::Days::new(days);
            csv.write_record([&name, &grouped(cents, thousands, decimal), &day.format(date_format).to_string()]).unwrap();
            expected.push(vec![Value::Text(name), Value::Real(cents as f64 / 100.0), Value::Text(day.to_string())]);
        }
        let csv = String::from_utf8(csv.into_inner().unwrap()).unwrap();
        prop_assert_eq!(load(&csv).unwrap(), expected, "{}", csv);
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_text_gives_a_sound_table_or_names_its_fault(
        csv in "([,;\t\n\n\"]|[0-9]{1,4}|[-./: %$€é(\r\x1c]|Total|n/a|Mar|a|A|sep=|2024-01-02){0,60}",
    ) {
        prop_assert!(matches!(load(&csv), Ok(_) | Err(DocumentError::Damaged(_))));
    }

    #[test]
    fn no_cell_breaks_a_parser(cell in "([0-9]{1,20}|[-+.,/: eET%$€()年−]|Mar|PM|Sun|2024-01-02 10:00){0,8}") {
        for mark in [Mark::Point, Mark::Comma] {
            prop_assert!(Number::parse(&cell, mark).is_none_or(|number| number.value.is_finite()));
        }
        if let Some(written) = iso(&cell, Order::DayFirst) {
            prop_assert_eq!(iso(&written, Order::MonthFirst), Some(written));
        }
    }

    #[test]
    fn the_quick_ways_agree_with_the_parsers(
        number in "-?[0-9]{0,9}[.,]?[0-9]{0,9}",
        date in "[012][09]0[04]-[01][0-9]-[0-3][0189]",
    ) {
        for mark in [Mark::Point, Mark::Comma] {
            let parsed = Number::parse(&number, mark).map(|number| number.value);
            for quick in [plain_number(&number, Some(mark)), plain_number(&number, None)] {
                prop_assert!(quick.is_none() || quick == parsed);
            }
        }
        prop_assert_eq!(is_iso_date(&date), iso(&date, Order::DayFirst).is_some());
    }

    #[test]
    fn any_float_is_read_back_exactly(value in -1e14..1e14f64, shrink in 0..20) {
        let value = value / 10f64.powi(shrink);
        prop_assert_eq!(Number::parse(&value.to_string(), Mark::Point).map(|n| n.value), Some(value));
    }

    #[test]
    fn any_file_names_give_distinct_tables(names in prop::collection::vec("(sqlite_|[aA2_ .\"é-]){0,4}\\.(csv|xlsx)", 1..8)) {
        let database = Connection::open_in_memory().unwrap();
        for file in TableFile::name_all(names.iter().map(String::as_str)) {
            let create = format!("CREATE TABLE {} (a)", quoted(&file.table));
            prop_assert!(database.execute(&create, ()).is_ok() && file.may_be_in(&create));
        }
    }
}
