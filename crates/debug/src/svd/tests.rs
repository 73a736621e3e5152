use super::*;

pub(crate) const CHIP: &str = r#"<device><name>chip</name><size>32</size><peripherals>
<peripheral><name>UART0</name><baseAddress>0x4000</baseAddress><registers>
  <register><name>RBR</name><addressOffset>0</addressOffset><size>8</size>
    <fields><field><name>D</name><bitRange>[7:0]</bitRange><readAction>modify</readAction></field></fields></register>
  <register><name>DLL</name><addressOffset>0</addressOffset></register>
  <register><name>CTRL</name><addressOffset>4</addressOffset><access>read-writeonce</access><fields>
    <field><name>MODE</name><lsb>1</lsb><msb>2</msb><enumeratedValues><name>Modes</name>
      <enumeratedValue><name>Fast</name><value>#10</value></enumeratedValue></enumeratedValues></field>
    <field><name>ALT</name><bitOffset>4</bitOffset><bitWidth>2</bitWidth><enumeratedValues derivedFrom="Modes"/></field>
    <field><name>EN%s</name><dim>2</dim><dimIncrement>1</dimIncrement><dimIndex>A-B</dimIndex><bitOffset>8</bitOffset></field>
  </fields></register>
  <register derivedFrom="CTRL"><name>CTRL2</name><addressOffset>8</addressOffset></register>
  <register><name>CLEAR</name><addressOffset>12</addressOffset><access>write-only</access></register>
  <register><name>DR</name><addressOffset>0X10</addressOffset></register>
  <cluster><name>CH[%s]</name><dim>2</dim><dimIncrement>0x10</dimIncrement><addressOffset>0x20</addressOffset><size>16</size>
    <register><name>COUNT</name><addressOffset>2</addressOffset></register></cluster>
</registers></peripheral>
<peripheral derivedFrom="UART0"><name>UART1</name><baseAddress>0x5000</baseAddress></peripheral>
</peripherals></device>"#;

fn summary(name: &str) -> Vec<String> {
    let line = |it: &Register| format!("{} {:#x} {} {:?}", it.name, it.address, it.bits, it.hazard);
    Svd(CHIP.into()).registers(name).unwrap().iter().map(line).collect()
}

#[test]
fn a_derived_peripheral_has_the_registers_at_its_own_address() {
    let expected = [
        "UART1.RBR 0x5000 8 Some(ChangesWhenRead)",
        "UART1.DLL 0x5000 32 Some(ChangesWhenRead)",
        "UART1.CTRL 0x5004 32 None",
        "UART1.CTRL2 0x5008 32 None",
        "UART1.CLEAR 0x500c 32 Some(WriteOnly)",
        "UART1.DR 0x5010 32 Some(HoldsData)",
        "UART1.CH[0].COUNT 0x5022 16 None",
        "UART1.CH[1].COUNT 0x5032 16 None",
    ];
    assert_eq!(summary("uart1"), expected);
    assert_eq!(summary("UART1.ch"), expected[6..]);
    assert_eq!(summary("UART1->CTRL"), expected[2..3]);
}

#[test]
fn naming_a_register_reads_it_unless_the_file_says_that_it_changes() {
    assert_eq!(summary("UART0.DR"), ["UART0.DR 0x4010 32 None"]);
    assert_eq!(summary("UART0.RBR"), ["UART0.RBR 0x4000 8 Some(ChangesWhenRead)"]);
}

#[test]
fn a_pins_selector_is_not_taken_for_its_data_register() {
    let chip = CHIP.replace("CH[%s]</name><dim>2</dim>", "PSEL</name>").replace("COUNT", "RXD");
    assert_eq!(Svd(chip).registers("UART0.PSEL").unwrap()[0].hazard, None);
}

#[test]
fn fields_come_in_every_form() {
    let registers = Svd(CHIP.into()).registers("UART0.CTRL2").unwrap();
    let fields =
        registers[0].fields.iter().map(|it| format!("{} {}+{} {:?}", it.name, it.lowest_bit, it.bits, it.meanings));
    assert_eq!(
        Vec::from_iter(fields),
        [r#"MODE 1+2 [(2, "Fast")]"#, r#"ALT 4+2 [(2, "Fast")]"#, "ENA 8+1 []", "ENB 9+1 []"]
    );
}

#[test]
fn an_unknown_name_gets_the_known_ones() {
    let message = |name| Svd(CHIP.into()).registers(name).unwrap_err().message;
    assert_eq!(message("SPI"), "the SVD file has no peripheral SPI; it has UART0, UART1");
    assert!(message("UART0.CT").starts_with("the SVD file has no register UART0.CT; it has UART0.CTRL, UART0.CTRL2"));
}

#[test]
fn a_file_as_editors_save_it_reads_the_same() {
    let utf_16 = Vec::from_iter(format!("\u{feff}{CHIP}").encode_utf16().flat_map(u16::to_le_bytes));
    let declared = format!("\u{feff}\r\n<?xml version='1.0' encoding='ISO-8859-1'?>\r\n{}", CHIP.replace('\n', "\r\n"));
    let latin = [b"<!-- 5 \xb5s -->", CHIP.as_bytes()].concat();
    for bytes in [&utf_16, declared.as_bytes(), &latin] {
        assert_eq!(Svd::of(bytes).unwrap().registers("UART1").unwrap().len(), 8);
    }
}

#[test]
fn no_file_takes_the_stack_or_for_ever() {
    assert!(Svd::of("<a>".repeat(200_000).as_bytes()).is_err());
    let cluster = "<cluster><name>C%s</name><dim>4096</dim>";
    let endless = CHIP.replace("</registers>", &format!("{}{}</registers>", cluster.repeat(6), "</cluster>".repeat(6)));
    assert!(Svd(endless).registers("UART0").is_err());
}
