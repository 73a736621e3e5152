//! Damaged lines of gdb's, and damaged SVD files.

use boardhand_fuzz::fuzz;

use crate::{
    gdb::mi::{Record, Value, parse, quote, tests::LINES},
    svd::{Svd, tests::CHIP},
};

#[test]
fn any_line_parses_and_any_text_survives_quoting() {
    fuzz(20_000, &LINES, |input, _| {
        parse(input);
        let text = String::from_utf8_lossy(input);
        let line = format!("^done,value={}", quote(&text));
        assert!(!line.contains(['\n', '\r', '\0']));
        let fields = Value::Fields(vec![("value".into(), Value::Text(text.into()))]);
        assert_eq!(parse(line.as_bytes()), Record::Result { token: None, class: "done".into(), fields });
    });
}

#[test]
fn an_svd_file_gives_fields_that_fit_a_register_or_an_error() {
    fuzz(3000, &[CHIP], |input, _| {
        let registers = Svd::of(input).and_then(|svd| svd.registers("UART1")).unwrap_or_default();
        let mut fields = registers.iter().flat_map(|register| &register.fields);
        assert!(fields.all(|field| field.lowest_bit < 64 && (1..=64).contains(&field.bits)));
    });
}
